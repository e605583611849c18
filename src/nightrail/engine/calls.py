"""Getting one answer from an agent: retries, the fallback, usage windows and shares of the budget."""

import time
from io import TextIOBase

from msgspec.structs import replace

from nightrail.agents.base import Reply, Request
from nightrail.agents.registry import get_adapter
from nightrail.core.digest import clip, signature
from nightrail.core.errors import Fault, NightrailError
from nightrail.core.events import CallFailed, CallUsage, Cause
from nightrail.core.router import Ending
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.core.verdict import Verdict, parse_verdict
from nightrail.engine.context import Run
from nightrail.engine.job import Job, Outcome
from nightrail.engine.prompts import ASK_AGAIN
from nightrail.engine.wallet import Wallet

LONGEST_WAIT_SECONDS = 12 * 3600  # for a usage window, when no wall budget is set
MOST_WINDOWS = 5  # waited out by one node
MOST_LOG_CHARS = 50_000_000
MOST_REPLY_CHARS = 300_000
FATAL: dict[str, Cause] = {"auth": "auth", "config": "config", "usage_limit": "usage_limit"}


class Meter:
    """The engine's end of a running call."""

    def __init__(self, run: Run, wallet: Wallet, job: Job, event: CallUsage, log: TextIOBase) -> None:
        self.run, self.wallet, self.job, self.event, self.log = run, wallet, job, event, log
        self.usage = NO_USAGE
        self._logged = 0

    def output(self, text: str) -> None:
        if self._logged < MOST_LOG_CHARS:
            self._logged += self.log.write(text)
            if self._logged >= MOST_LOG_CHARS:
                self.log.write("\n[the rest of the output is not kept]\n")
            self.log.flush()
        if self.run.hooks.on_output:
            self.run.hooks.on_output(self.job.step.id, text)

    def spent(self, usage: Usage) -> None:
        if usage != self.usage:
            self.usage = usage
            self.wallet.record(self.event.call, usage)
            self.run.emit(replace(self.event, usage=usage))

    def stopped(self) -> bool:
        return self.job.cancel.is_set() or self.wallet.exhausted() is not None


class Caller:
    """Calls a node's agent until it has an answer, or a fault that another call would not mend."""

    def __init__(self, run: Run, wallet: Wallet, job: Job) -> None:
        assert job.step.agent
        self.run, self.wallet, self.job = run, wallet, job
        self.agent = job.step.agent
        self.retries = self.windows = 0
        self.asked_again = job.step.id in run.state.walk.asked_again
        self.session: object = None
        self.hungry = False

    def answer(self) -> Outcome:
        job = self.job
        while True:
            call = self.run.next_call()
            # One that has used up a share gets all that is free: better to finish one answer than to starve several.
            share = self.wallet.take(
                call, self.agent, (lambda: 1) if self.hungry else job.contenders, job.cancel.is_set
            )
            if share is None:
                return self._concluded(Outcome.failed(Fault("stopped", "stopped before its call")))
            agent, reply = self.agent, self._attempt(call, share)
            verdict = self._verdict(reply)
            outcome = Outcome(
                reply=clip(reply.text, MOST_REPLY_CHARS),
                verdict=verdict,
                signature=signature(verdict.evidence.splitlines()) if verdict and verdict.status != "pass" else "",
                agent=agent,
                call=call,
                usage=reply.usage,
                denied=reply.denied,
            )
            fault = verdict and verdict.fault
            remedy = self._remedy(fault, reply) if fault and not job.cancel.is_set() else None
            if not fault or remedy is None:
                return self._concluded(outcome)
            words, seconds = remedy
            self.run.emit(CallFailed(call=call, node=job.step.id, fault=fault, usage=reply.usage, next=words))
            until = time.time() + seconds  # by the calendar: a window opens while the machine sleeps
            while (left := until - time.time()) > 0 and not job.cancel.wait(min(left, 1)):
                pass

    def _attempt(self, call: int, share: float) -> Reply:
        run, job = self.run, self.job
        agent = run.loop.agents[self.agent]
        event = CallUsage(call=call, node=job.step.id, agent=self.agent, adapter=agent.adapter, model=agent.model)
        prompt = job.prompt + (ASK_AGAIN if self.asked_again else "")
        folder = run.folder / "calls" / str(call)
        reply, usage = Reply(fault=Fault("stopped", "the call did not begin")), NO_USAGE
        try:
            run.emit(event)
            folder.mkdir(parents=True)
            (folder / "prompt").write_bytes(prompt.encode())
            request = Request(
                agent=agent,
                prompt=prompt,
                cwd=job.cwd,
                folder=folder,
                read_only=job.step.kind != "writer",
                env=job.env,
                env_file_changed=job.env_file_changed,
                budget_usd=share,
                timeout=job.step.node.timeout_ms and job.step.node.timeout_ms / 1000,
                session=self.session,
                readable=(run.logs,),
                checks=tuple(step.node.run for step in run.graph if step.node.run and not step.node.hidden),
                jail=job.jail
                and replace(
                    job.jail, writable=(*job.jail.writable, folder), readable=(*job.jail.readable, folder / "prompt")
                ),
            )
            with folder.with_suffix(".log").open("w", encoding="utf-8", errors="replace") as log:
                meter = Meter(run, self.wallet, job, event, log)
                try:
                    reply = (run.hooks.adapters.get(agent.adapter) or get_adapter(agent.adapter)).call(request, meter)
                except NightrailError as error:
                    reply = Reply(fault=Fault("config", str(error)))
                except (Exception, SystemExit) as error:
                    reply = Reply(fault=Fault("transient", f"the adapter raised {type(error).__name__}: {error}"))
                usage = meter.usage if reply.usage == NO_USAGE else reply.usage
        finally:
            self.wallet.settle(call, self.agent, usage, finished=reply.fault is None)
        return replace(reply, usage=usage)

    def _verdict(self, reply: Reply) -> Verdict | None:
        if reply.fault:
            return Verdict.error(reply.fault)
        if self.job.step.kind != "review":
            return None
        own_words = reply.text.replace(self.job.prompt.strip(), "")  # some commands echo what they were sent
        return parse_verdict(own_words, self.job.step.node.threshold)

    def _remedy(self, fault: Fault, reply: Reply) -> tuple[str, float] | None:
        """What to do about a fault, in words, and how long to wait first."""
        backoff, fallback = self.run.hooks.backoff, self.run.loop.agents[self.agent].fallback
        self.session = None
        if self.wallet.exhausted():
            return None
        if fault.kind == "budget" and reply.usage.dollars > 0:
            self.session, self.hungry = reply.session, True
            return "going on with what the other agents leave of the budget", 0
        if fault.kind == "unclear" and not self.asked_again:
            self.asked_again = True
            return "asking once more", 0
        if fault.kind in ("transient", "rate_limit") and self.retries < len(backoff):
            self.retries += 1
            return f"retrying in {backoff[self.retries - 1]:g} s", backoff[self.retries - 1]
        if fault.kind in ("transient", "rate_limit", "usage_limit") and fallback:
            self.agent, self.retries = fallback, 0
            return f'falling back on "{fallback}"', 0
        if fault.kind == "usage_limit" and fault.resets_at and self.windows < MOST_WINDOWS:
            self.windows += 1
            wait, allowed = max(1, fault.resets_at - time.time() + 1), self.run.wall_left
            in_time = fault.resets_at < (self.run.hooks.deadline or float("inf"))
            if in_time and wait < (LONGEST_WAIT_SECONDS if allowed is None else allowed):
                return f"waiting for the usage window, until {clock_time(fault.resets_at)}", wait
        return None

    def _concluded(self, outcome: Outcome) -> Outcome:
        """A fault that ends the whole run is no verdict on the work: a resumed run calls the node again."""
        fault = outcome.verdict and outcome.verdict.fault
        if not fault:
            return outcome
        if fault.kind in FATAL:
            reopens = f" It opens again at {clock_time(fault.resets_at)}." if fault.resets_at else ""
            what = {"auth": "login or credit fault", "config": "config error", "usage_limit": "usage limit"}[fault.kind]
            self.run.halt(Ending(FATAL[fault.kind], f'{what} in agent "{self.agent}": {fault.message}{reopens}'))
        elif ending := self.wallet.exhausted():
            self.run.halt(ending)
        if self.run.ending or self.job.cancel.is_set():
            outcome.void = self.run.ending.reason if self.run.ending else "it was stopped"
        return outcome


def clock_time(moment: float) -> str:
    return time.strftime("%a %H:%M %Z", time.localtime(moment))

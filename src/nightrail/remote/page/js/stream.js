// The one event stream. A hidden tab lets go of it, since a browser allows a host only six connections.

const RETRY_MS = 1000;

export class Stream {
  #source = null;
  #wanted = false;
  #retry = 0;

  constructor({ onChange, onLost }) {
    Object.assign(this, { onChange, onLost });
    document.addEventListener("visibilitychange", () => this.#reopen());
    addEventListener("online", () => this.#reopen());
  }

  want(wanted) {
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    this.#reopen();
  }

  #reopen() {
    this.#source?.close();
    clearTimeout(this.#retry);
    if (!this.#wanted || document.hidden) return;
    this.#source = new EventSource("/v1/events");
    this.#source.addEventListener("changed", this.onChange);
    // EventSource gives up for good at any HTTP error, such as a proxy's during a restart. So it is never left to retry.
    this.#source.onerror = () => {
      this.#source.close();
      this.#retry = setTimeout(() => this.#reopen(), RETRY_MS);
      this.onLost();
    };
  }
}

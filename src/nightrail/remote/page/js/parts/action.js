// Something that a person asks of the server: done once at a time, with its failure shown beside it.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { redraw, refresh } from "../stage.js";

export class Action {
  busy = false;
  error = null;

  async run(work) {
    if (this.busy) return;
    Object.assign(this, { busy: true, error: null });
    redraw();
    try {
      await work();
    } catch (error) {
      this.error = sentence(error.message);
    }
    this.busy = false;
    redraw();
    refresh();
  }

  button(selector, label, work, question) {
    const onclick = () => (!question || confirm(question)) && this.run(work);
    return h(selector, { type: "button", "aria-disabled": this.busy, onclick }, label);
  }

  /** `work` is given the form's values, by name. */
  form(selector, work, ...content) {
    const onsubmit = (event) => {
      event.preventDefault();
      const values = Object.fromEntries(new FormData(event.target, event.submitter));
      this.run(() => work(values));
    };
    return h(selector, { onsubmit, "aria-busy": this.busy }, content);
  }

  get problem() {
    return this.error && h("p.problem", { role: "alert" }, this.error);
  }
}

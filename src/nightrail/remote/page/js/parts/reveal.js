// An agent chooses its paths and its code, and one must not pass for another.

import { h } from "../dom.js";

const INVISIBLE = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u;
const ODD_IN_PATH = /([^!-~ ]|^ | $| (?= ))/u;
const HIDDEN_IN_CODE = /((?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

const codePoint = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
const mark = (character) => h("mark.odd", INVISIBLE.test(character) ? codePoint(character) : character);
const marked = (text, pattern) => text.split(pattern).map((piece, index) => (index % 2 ? mark(piece) : piece));

export const revealedCode = (text) => marked(text, HIDDEN_IN_CODE);
export const revealedPath = (path) => h("code.path", marked(path, ODD_IN_PATH));

export function pathWarning(path) {
  const odd = new Set(
    path
      .split(ODD_IN_PATH)
      .filter((_, index) => index % 2)
      .map(codePoint),
  );
  return odd.size > 0 && h("p.caution", `This path has unusual characters: ${[...odd].slice(0, 12).join(", ")}`);
}

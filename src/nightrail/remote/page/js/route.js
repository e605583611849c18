// Screens are named in the address's fragment.

import { pathOf } from "./api.js";

export const link = (...parts) => `#${pathOf(...parts)}`;

export function currentRoute() {
  const parts = location.hash.slice(1).split("/").filter(Boolean);
  try {
    return parts.map(decodeURIComponent);
  } catch {
    return parts;
  }
}

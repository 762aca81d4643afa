// JSON that every parser reads alike, and its RFC 8785 form.

const NESTING = 32;
const TOKENS = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[[\]{}]|-?\d[\d.eE+-]*/g;

/** Refuses repeated keys, lone surrogates, numbers beyond a double, and deep nesting. */
export function parseStrictly(text) {
  const value = JSON.parse(text);
  const open = [];
  for (const [token, string, colon] of text.matchAll(TOKENS)) {
    if (string) {
      const content = JSON.parse(string);
      if (!content.isWellFormed()) throw new Error("it holds a lone surrogate");
      if (colon && open.at(-1).has(content)) throw new Error("it repeats a key");
      if (colon) open.at(-1).add(content);
    } else if ("[{".includes(token)) {
      if (open.push(new Set()) > NESTING) throw new Error("it is nested too deeply");
    } else if ("]}".includes(token)) {
      open.pop();
    } else if (!Number.isFinite(Number(token))) {
      throw new Error("it holds a number that is too large");
    }
  }
  return value;
}

export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`);
  return `{${members.join(",")}}`;
}

// Text only ever goes in as text.

type Child = Node | string | false | null | undefined;

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

/** The server marks names with backticks. */
export function prose(text: string): Child[] {
  return text.split("`").map((part, index) => (index % 2 ? make("code", {}, part) : part));
}

export function colour(name: string): string {
  return getComputedStyle(document.body).getPropertyValue(`--vscode-${name}`);
}

export function short(value: number | string | null): string {
  return typeof value === "number" && !Number.isInteger(value)
    ? String(Number(value.toPrecision(5)))
    : String(value ?? "");
}

export function duration(milliseconds: number): string {
  return milliseconds < 1 ? `${(milliseconds * 1000).toFixed(1)} µs` : `${milliseconds.toFixed(2)} ms`;
}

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

/** `kinds` are its classes, such as a severity. */
export function notice(kinds: string, message: string, link?: HTMLElement): HTMLElement {
  return make("p", { className: `notice ${kinds}` }, ...prose(message), link && " ", link);
}

export function duration(milliseconds: number): string {
  return milliseconds < 1 ? `${(milliseconds * 1000).toFixed(1)} µs` : `${milliseconds.toFixed(2)} ms`;
}

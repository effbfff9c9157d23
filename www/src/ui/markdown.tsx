// Markdown as elements. No HTML is ever parsed, and no image is ever fetched.

import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChild, Fragment, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { TOKEN_IN_FRAGMENT } from "../token.ts";

const parser = new MarkdownIt({ html: false, breaks: true });
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url) && !signsIn(url);

function signsIn(url: string): boolean {
  const to = URL.parse(url);
  return to?.hostname === location.hostname && TOKEN_IN_FRAGMENT.test(to.hash);
}

export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => <div class="markdown">{elements(parser.parse(text, {}))}</div>, [text]);
}

/** Browsers give up on a deep tree, and emphasis can nest without end. */
const DEEPEST = 40;

/** The parser gives a flat list, in which a token opens an element, closes one, or is a leaf. */
function elements(tokens: Token[]): ComponentChild[] {
  const open: { token: Token; siblings: ComponentChild[] }[] = [];
  let children: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.nesting === 0) {
      children.push(leaf(token));
    } else if (token.level < DEEPEST && token.nesting === 1) {
      open.push({ token, siblings: children });
      children = [];
    } else if (token.level < DEEPEST) {
      const parent = open.pop();
      parent?.siblings.push(branch(parent.token, children));
      children = parent?.siblings ?? children;
    }
  }
  return children;
}

function branch(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return h(Fragment, null, children);
  switch (token.type) {
    case "link_open": {
      const href = `${token.attrGet("href")}`;
      return h("a", { href, title: href, target: "_blank", rel: "noreferrer" }, children);
    }
    // A message's headings rank below the page's own.
    case "heading_open":
      return h(token.tag < "h3" ? "h2" : "h3", null, children);
    case "ordered_list_open":
      return h("ol", { start: Number(token.attrGet("start") ?? 1) }, children);
    case "table_open":
      return h("div", { class: "scrolls", tabIndex: 0 }, h("table", null, children));
    case "th_open":
    case "td_open":
      return h(token.tag, { class: `${token.attrGet("style")}`.split(":")[1] }, children);
    case "paragraph_open":
      return h("p", { dir: "auto" }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf({ type, content, children }: Token): ComponentChild {
  switch (type) {
    case "inline":
      return elements(children ?? []);
    case "image":
      return <span class="hint">[image{content && `: ${content}`}]</span>;
    case "code_inline":
      return <code>{content}</code>;
    case "code_block":
    case "fence":
      return <pre>{content}</pre>;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return content;
  }
}

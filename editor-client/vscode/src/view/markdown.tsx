// A model's Markdown as elements. No HTML is ever parsed: what is not built here stays text.

import markdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { CodeBlock, FileLink, Files } from "./components.tsx";
import type { Place } from "./messages.ts";

const MAX_FORMATTED_CHARACTERS = 100_000; // parsing more at every redraw would stall the page
const WEB = /^https?:\/\//i;
const LINES = String.raw`(?:(?::|#L)(\d+)(?:-L?(\d+))?)?`;

export function Markdown({ text }: { text: string }) {
  const files = useContext(Files);
  const content = useMemo(
    () =>
      text.length > MAX_FORMATTED_CHARACTERS ? (
        <CodeBlock code={text} />
      ) : (
        new Renderer(files).render(text)
      ),
    [text, files],
  );
  return <div class="markdown">{content}</div>;
}

const parser = markdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // or main.py would be a web site

class Renderer {
  private readonly mention: RegExp;

  constructor(files: string[]) {
    const longestFirst = files.toSorted((a, b) => b.length - a.length);
    const paths = longestFirst.map(parser.utils.escapeRE).join("|") || "(?!)";
    this.mention = new RegExp(String.raw`(?<![\w./\\-])(${paths})(?![\w/-]|\.\w)${LINES}`, "g");
  }

  render(text: string): ComponentChild[] {
    parser.validateLink = (url) => WEB.test(url) || this.place(url) !== undefined;
    return this.nodes(parser.parse(text, {}).values());
  }

  /** The siblings up to the next closing token. */
  private nodes(tokens: Iterator<Token>, inLink = false): ComponentChild[] {
    const nodes: ComponentChild[] = [];
    for (let next = tokens.next(); !next.done && next.value.nesting >= 0; next = tokens.next()) {
      const token = next.value;
      nodes.push(
        token.nesting
          ? this.parent(token, this.nodes(tokens, inLink || token.type === "link_open"))
          : this.leaf(token, inLink),
      );
    }
    return nodes;
  }

  private parent(token: Token, children: ComponentChild[]): ComponentChild {
    if (token.type !== "link_open") {
      const start = token.attrGet("start"); // a null one would number a list from 0
      return token.hidden ? children : h(token.tag, start === null ? {} : { start }, children);
    }
    const href = String(token.attrGet("href"));
    const place = this.place(href);
    return place ? (
      <FileLink {...place}>{children}</FileLink>
    ) : (
      <a href={href} title={href}>
        {children}
      </a>
    );
  }

  private leaf(token: Token, inLink: boolean): ComponentChild {
    const text = () => (inLink ? token.content : this.linked(token.content));
    switch (token.type) {
      case "inline":
        return this.nodes((token.children ?? []).values());
      case "fence":
      case "code_block":
        return <CodeBlock code={token.content} language={token.info.trim()} />;
      case "code_inline":
        return <code>{text()}</code>;
      case "image":
        return `![${token.content}](${token.attrGet("src")})`;
      case "softbreak":
        return "\n";
      case "hardbreak":
      case "hr":
        return h(token.tag, null);
      default:
        return text();
    }
  }

  private linked(text: string): ComponentChild[] {
    const nodes: ComponentChild[] = [];
    let done = 0;
    for (const match of text.matchAll(this.mention)) {
      nodes.push(
        text.slice(done, match.index),
        <FileLink {...placeOf(match)}>{match[0]}</FileLink>,
      );
      done = match.index + match[0].length;
    }
    return [...nodes, text.slice(done)];
  }

  /** The place in the project that a link's target names, if it does. */
  private place(url: string): Place | undefined {
    const [match] = parser.normalizeLinkText(url).matchAll(this.mention);
    return match?.index === 0 ? placeOf(match) : undefined;
  }
}

function placeOf([, path = "", line, endLine]: RegExpMatchArray): Place {
  return { path, line: Number(line) || undefined, endLine: Number(endLine) || undefined };
}

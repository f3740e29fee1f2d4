// Reads enough of bash to know a script's words, the variables it names, and how each hole in it is quoted.

/** Stands for a lookup in the text given to `readBash`. Bash scripts cannot hold this character. */
export const HOLE = "\0";
/** Stands, in a word, for an expansion whose value is not known before the script runs. */
export const UNKNOWN = "\u0001";
/** Separates the items of an expanded array until its word ends. */
const ITEM = "\u0002";

export type Quoting =
  | "bare"
  | "double"
  | "single"
  | "ansi"
  /** Bash evaluates what stands here, so only digits are safe. */
  | "number"
  | "comment"
  /** After a backslash or a dollar sign, which would change the meaning of what follows. */
  | "escaped"
  /** In a quoted here-document, or in the word that ends one. */
  | "verbatim";

export interface Command {
  words: string[];
  /** The text of its here-document. */
  input?: string;
}

export interface Script {
  commands: Command[];
  variables: Set<string>;
  holes: Quoting[];
}

interface HereDocument {
  command: Command;
  end: string;
  quoted: boolean;
  stripTabs: boolean;
}

const PLAIN = /[^\s;&|<>()'"`$\\\0]+/y;
const NAME = /[A-Za-z_]\w*/y;
const ASSIGNMENT = /^([A-Za-z_]\w*)=(.*)$/s;
const COMPARISON = /^-(eq|ne|lt|le|gt|ge)$/;
/** A range such as {1..N}, or the assignment of an array's item. */
const COUNTING = /\{(-?\d+|\0)\.\.(-?\d+|\0)(\.\.(\d+|\0))?\}|^\w+\[[^\]]*\0[^\]]*\](?=\+?=)/;
const KEYWORDS = new Set(["if", "then", "elif", "else", "while", "until", "do", "!", "{", "time"]);

export function readBash(text: string): Script {
  const reader = new Reader(text);
  reader.readCommands();
  return reader;
}

class Reader implements Script {
  readonly commands: Command[] = [];
  readonly variables = new Set<string>();
  readonly holes: Quoting[] = [];
  /** The latest plain assignment of each variable, so that `python "$script"` names a file. */
  readonly #values = new Map<string, string>();
  readonly #pending: HereDocument[] = [];
  #text: string;
  #at = 0;
  #inBackticks = false;

  constructor(text: string) {
    this.#text = text;
  }

  /** Reads up to and including `closer`. */
  readCommands(closer?: ")" | "`"): void {
    let command: Command = { words: [] };
    let [parentheses, cases, holesBeforeWord, inTest] = [0, 0, 0, false];
    const endCommand = () => {
      if (command.words.length > 0) this.commands.push(command);
      command = { words: [] };
    };
    while (this.#at < this.#text.length) {
      const char = this.#text[this.#at];
      if (char === closer && (closer === "`" || parentheses + cases === 0)) break;
      if (this.#take(" ") || this.#take("\t") || this.#take("\\\n")) continue;
      if (char === "#") this.#readVerbatim(this.#endOf("\n"), "comment");
      else if (this.#take("((")) this.#readArithmetic(2, "(", ")");
      else if (this.#take("<<<")) continue;
      else if (this.#take("<<")) this.#openHereDocument(command);
      else if (this.#take("<") || this.#take(">&") || this.#take(">")) continue;
      else if (/[\s;&|()]/.test(char)) {
        this.#at++;
        if (char === "(") parentheses++;
        if (char === ")" && parentheses > 0) parentheses--;
        if (char === "\n") for (const document of this.#pending.splice(0)) this.#readHereDocument(document);
        endCommand();
      } else {
        const firstHole = this.holes.length;
        const word = this.#readWord();
        const { words } = command;
        if (words.length === 0 && word === "case") cases++;
        if (words.length === 0 && word === "esac" && cases > 0) cases--;
        if (word === "[[" || word === "]]") inTest = word === "[[";
        if (inTest && COMPARISON.test(word)) this.holes.fill("number", holesBeforeWord);
        if (words[0] === "let" || (inTest && COMPARISON.test(words.at(-1) ?? ""))) this.holes.fill("number", firstHole);
        holesBeforeWord = firstHole;
        if (words.length > 0 || !KEYWORDS.has(word)) this.#addWord(word, words);
      }
    }
    this.#at++;
    endCommand();
  }

  #addWord(word: string, words: string[]): void {
    const [, name, value] = ASSIGNMENT.exec(word) ?? [];
    if (name) this.#values.set(name, value);
    if (name) words.push(word);
    else for (const item of word.split(ITEM)) words.push(item);
  }

  #readWord(): string {
    const [start, firstHole] = [this.#at, this.holes.length];
    let word = "";
    while (this.#at < this.#text.length) {
      const plain = this.#match(PLAIN);
      if (plain) word += plain;
      else if (/^\w+\+?=$/.test(word) && this.#take("(")) word += this.#readArray();
      else if (/[\s;&|<>()]/.test(this.#text[this.#at]) || (this.#inBackticks && this.#text[this.#at] === "`")) break;
      else word += this.#readPiece("bare");
    }
    const raw = this.#text.slice(start, this.#at);
    const counting = this.holes.length > firstHole && !/["']/.test(raw.split(HOLE, 1)[0]) && COUNTING.exec(raw);
    if (counting) {
      const from = firstHole + countHoles(raw.slice(0, counting.index));
      this.holes.fill("number", from, from + countHoles(counting[0]));
    }
    return word;
  }

  /** An array's items are data, not a command, though substitutions among them do run. */
  #readArray(): string {
    const items: string[] = [];
    while (this.#at < this.#text.length && !this.#take(")")) {
      if (this.#text[this.#at] === "#") this.#readVerbatim(this.#endOf("\n"), "comment");
      else if (/[\s;&|<>(]/.test(this.#text[this.#at]) || (this.#inBackticks && this.#text[this.#at] === "`"))
        this.#at++;
      else items.push(this.#readWord());
    }
    return items.join(ITEM);
  }

  /** One character, quotation or expansion. Returns its value as far as that is known. */
  #readPiece(quoting: "bare" | "double"): string {
    const char = this.#text[this.#at++];
    if (char === HOLE) return this.#hole(quoting);
    if (char === "$") return this.#readExpansion(quoting);
    if (char === "`") return this.#readSubstitution("`");
    if (char === "\\") {
      const next = this.#text[this.#at++] ?? "";
      if (next === HOLE) return this.#hole("escaped");
      if (next === "\n") return "";
      return quoting === "bare" || '$`"\\'.includes(next) ? next : char + next;
    }
    if (quoting === "double") return char;
    if (char === '"') return this.#readUntil('"', "double");
    if (char !== "'") return char;
    const quoted = this.#readVerbatim(this.#endOf("'"), "single");
    this.#at++;
    return quoted;
  }

  #readUntil(closer: string | undefined, quoting: "bare" | "double"): string {
    let value = "";
    while (this.#at < this.#text.length && !(closer && this.#take(closer))) value += this.#readPiece(quoting);
    return value;
  }

  #readExpansion(quoting: "bare" | "double"): string {
    if (this.#take(HOLE)) return this.#hole("escaped");
    if (this.#take("((")) return this.#readArithmetic(2, "(", ")");
    if (this.#take("[")) return this.#readArithmetic(1, "[", "]");
    if (this.#take("(")) return this.#readSubstitution(")");
    if (this.#take("{")) return this.#readBraces(quoting);
    if (quoting === "bare" && this.#take("'")) return this.#readAnsi();
    const name = this.#match(NAME);
    if (name) return this.#valueOf(name) ?? UNKNOWN;
    return this.#match(/[\d$@*#?!-]/y) ? UNKNOWN : "$";
  }

  #readBraces(quoting: "bare" | "double"): string {
    this.#match(/[#!]/y);
    const name = this.#match(NAME);
    const value = name ? this.#valueOf(name) : undefined;
    if (!name) this.#match(/\d+|[@*]/y);
    if (this.#take("[")) this.#readArithmetic(1, "[", "]");
    if (this.#match(/\??\}/y)) return value ?? UNKNOWN;
    if (this.#match(/:(?![-=+?])/y)) return this.#readArithmetic(1, "{", "}");
    const hasDefault = this.#match(/:?[-=]/y);
    let operand = "";
    while (this.#at < this.#text.length && !this.#take("}")) {
      // Quotes start afresh inside the braces, and they keep a value from acting as a pattern.
      if (this.#take(HOLE)) operand += this.#hole("bare");
      else operand += this.#take('"') ? this.#readUntil('"', "double") : this.#readPiece(quoting);
    }
    return hasDefault ? (value ?? operand) : UNKNOWN;
  }

  #readSubstitution(closer: ")" | "`"): string {
    const outer = this.#inBackticks;
    this.#inBackticks = closer === "`";
    this.readCommands(closer);
    this.#inBackticks = outer;
    return UNKNOWN;
  }

  #readArithmetic(opened: number, opener: string, closer: string): string {
    for (let depth = opened; depth > 0 && this.#at < this.#text.length; ) {
      const name = this.#match(NAME);
      if (name) this.variables.add(name);
      else if (this.#take(HOLE)) this.#hole("number");
      else if (this.#take(opener)) depth++;
      else if (this.#take(closer)) depth--;
      else this.#readPiece("double");
    }
    return UNKNOWN;
  }

  #readAnsi(): string {
    let value = "";
    while (this.#at < this.#text.length && !this.#take("'")) {
      const escaped = this.#take("\\");
      value += this.#take(HOLE) ? this.#hole(escaped ? "escaped" : "ansi") : this.#text[this.#at++];
    }
    return value;
  }

  #readVerbatim(end: number, quoting: Quoting): string {
    const value = this.#text.slice(this.#at, end);
    for (let left = countHoles(value); left > 0; left--) this.#hole(quoting);
    this.#at = end;
    return value;
  }

  #openHereDocument(command: Command): void {
    const stripTabs = this.#take("-");
    this.#match(/[ \t]*/y);
    const [start, firstHole] = [this.#at, this.holes.length];
    const end = this.#readWord();
    this.holes.fill("verbatim", firstHole);
    this.#pending.push({ command, end, stripTabs, quoted: /["'\\]/.test(this.#text.slice(start, this.#at)) });
  }

  #readHereDocument({ command, end, quoted, stripTabs }: HereDocument): void {
    const [text, start] = [this.#text, this.#at];
    let bodyEnd = text.length;
    while (this.#at < text.length && bodyEnd === text.length) {
      const line = text.slice(this.#at, this.#endOf("\n"));
      if ((stripTabs ? line.replace(/^\t+/, "") : line) === end) bodyEnd = this.#at;
      this.#at += line.length + 1;
    }
    const after = this.#at;
    [this.#text, this.#at] = [text.slice(start, bodyEnd), 0];
    command.input = quoted ? this.#readVerbatim(this.#text.length, "verbatim") : this.#readUntil(undefined, "double");
    [this.#text, this.#at] = [text, after];
  }

  #valueOf(name: string): string | undefined {
    this.variables.add(name);
    return this.#values.get(name);
  }

  #hole(quoting: Quoting): string {
    this.holes.push(quoting);
    return HOLE;
  }

  #endOf(mark: string): number {
    const found = this.#text.indexOf(mark, this.#at);
    return found < 0 ? this.#text.length : found;
  }

  #take(expected: string): boolean {
    const found = this.#text.startsWith(expected, this.#at);
    if (found) this.#at += expected.length;
    return found;
  }

  #match(sticky: RegExp): string {
    sticky.lastIndex = this.#at;
    const found = sticky.exec(this.#text)?.[0] ?? "";
    this.#at += found.length;
    return found;
  }
}

function countHoles(text: string): number {
  return text.split(HOLE).length - 1;
}

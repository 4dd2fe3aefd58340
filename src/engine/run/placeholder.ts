/**
 * `{}` in a command. It becomes a reference to a variable, and never the input itself, so that nothing parses an
 * input as code. Commands are in Kubernetes' notation, where `$(NAME)` is a variable and `$$` a dollar sign.
 */

const SHELL = /^(?:.*\/)?(?:ba|da|a|z|k|mk)?sh$/;
/** Other programs that take code as an argument, with the options that come before it. */
const INTERPRETERS: [program: RegExp, option: RegExp][] = [
  [/^(?:.*\/)?(?:(?:python|pypy)[\d.]*|fish|t?csh)$/, /^-[a-zA-Z]*c$/],
  [/^(?:.*\/)?(?:node|nodejs|bun)$/, /^(?:-e|-p|-pe|--eval|--print)$/],
  [/^(?:.*\/)?(?:perl|ruby|Rscript|R|julia|lua)$/, /^-[a-zA-Z]*[eE]$/],
];
const OPTION_WITH_VALUE = /^(?:-[WXIr]|--require|--import)$/;

/** Text that the kubelet will pass on as it is. It also garbles a character beyond ASCII that follows a lone `$`. */
export const asLiteral = (text: string): string => text.replace(/\$(?=[$(\u0080-\uffff])/g, '$$$$');

/** The position of the script of each `sh -c`, also after `env`, `timeout 5` and the like. */
function shellScripts(words: string[]): number[] {
  return words.flatMap((word, start) => {
    if (!SHELL.test(word)) return [];
    let [at, hasScript] = [start + 1, false];
    for (; /^[-+]/.test(words[at] ?? ''); at++) {
      hasScript ||= /^-[a-zA-Z]*c[a-zA-Z]*$/.test(words[at] ?? '');
      if (/^[-+][a-zA-Z]*[oO]$/.test(words[at] ?? '')) at++;
    }
    return hasScript ? at : [];
  });
}

/** The positions of code in other languages, where `{}` keeps the meaning that it has there. */
export function inlineCode(words: string[]): number[] {
  return INTERPRETERS.flatMap(([program, option]) => {
    const start = words.findIndex((word) => program.test(word));
    for (let at = start + 1; start >= 0 && String(words[at]).startsWith('-'); at++) {
      if (option.test(words[at] ?? '')) return at + 1;
      if (OPTION_WITH_VALUE.test(words[at] ?? '')) at++;
    }
    return [];
  });
}

/** What closes `$((`, inside which a POSIX shell takes no quotes. */
const ARITHMETIC = '))';
/** Each comes before a here-document's delimiter. Nothing is expanded in one whose delimiter has quotes. */
const [DOCUMENT, QUOTED_DOCUMENT] = ['<<"', "<<'"];
const SHELL_TOKEN = /\{\}|\$+\(\(|\$*\(|<<-?\s*(['"\\]?)([a-zA-Z_]\w*)['"]?|\\[^]|[^]/gy;

/** A reference needs other quotes inside quotes, so this follows them, and the subshells that start them afresh. */
function inScript(script: string, variable: string): string {
  const reference = `\${${variable}}`;
  /** What closes each thing that is open, innermost last. A comment or a here-document ends with a line. */
  const open: string[] = [];
  const documents: string[] = [];
  let result = '';
  for (let at = 0; at < script.length;) {
    const inner = open.at(-1) ?? '';
    SHELL_TOKEN.lastIndex = at;
    const [match = '', quote, delimiter] = SHELL_TOKEN.exec(script) ?? [];
    const isDocument = inner.startsWith('<<');
    const isText = inner === "'" || inner === '\n' || inner.startsWith(QUOTED_DOCUMENT);
    const token = match === '{}' || !(isText || (delimiter && inner === '"')) ? match : match.charAt(0);
    const before = script.charAt(at - 1);
    at += token.length;
    if (token === '{}') {
      if (inner.startsWith(QUOTED_DOCUMENT)) result += token;
      else if (inner === "'") result += `'"${reference}"'`;
      else result += inner === '"' || isDocument || open.includes(ARITHMETIC) ? reference : `"${reference}"`;
      continue;
    }
    result += token;
    if (token === inner) open.pop();
    else if (
      isDocument &&
      token === '\n' &&
      result.split('\n').at(-2)?.trim() === inner.slice(DOCUMENT.length)
    )
      open.pop();
    else if (isText) continue;
    else if (token === ')' && inner === ARITHMETIC) open.splice(-1, 1, ')');
    else if (token.endsWith('((')) open.push(ARITHMETIC);
    else if (token === '`') open.push('`');
    else if (/^\$+\($/.test(token)) open.push(')');
    else if (inner === '"' || isDocument) continue;
    else if (token === '"' || token === "'") open.push(token);
    else if (token === '(') open.push(')');
    else if (token === '#' && /^[\s;]?$/.test(before)) open.push('\n');
    else if (delimiter && before !== '<') documents.push((quote ? QUOTED_DOCUMENT : DOCUMENT) + delimiter);
    if (token === '\n' && !open.at(-1)?.startsWith('<<')) open.push(...documents.splice(0).toReversed());
  }
  return result;
}

/** A command's words, with every `{}` standing for the variable. */
export function withPlaceholder(words: string[], variable: string): string[] {
  const [scripts, code] = [shellScripts(words), inlineCode(words)];
  return words.map((word, at) => {
    if (typeof word !== 'string' || !word.includes('{}') || code.includes(at)) return word;
    if (scripts.includes(at)) return inScript(word, variable);
    // A lone dollar sign before it is doubled, or the two would read as one.
    return word.replace(/\$\$|(\$?)\{\}/g, (match, dollar?: string) =>
      dollar === undefined ? match : `${dollar}${dollar}$(${variable})`,
    );
  });
}

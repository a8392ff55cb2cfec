// Between a command line and its words.

const WORD_PART = /([ \t]+)|'([^']*)'|"((?:[^"\\$`]|\\.)*)"|\\(.)|([^ \t\n'"\\|&;<>()$`*?~#]+)/sy;

/** A line that needs a shell (pipes, variables, several lines) is given to one. */
export function toWords(line) {
  const words = [];
  let inWord = false;
  for (WORD_PART.lastIndex = 0; WORD_PART.lastIndex < line.length; ) {
    const part = WORD_PART.exec(line);
    if (!part) return ["sh", "-c", line];
    const [, space, single, double, escaped, bare] = part;
    if (!space && !inWord) words.push("");
    inWord = !space;
    if (inWord) words[words.length - 1] += single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? bare;
  }
  return /^\w+=/.test(line) ? ["sh", "-c", line] : words;
}

export function quote(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

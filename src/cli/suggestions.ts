/** Commander catches slips of spelling. These are the words that people bring from other tools. */
const MEANINGS: [meant: string, typed: string[]][] = [
  ['holdfast run', ['apply', 'create', 'submit']],
  ['holdfast status', ['get', 'list', 'ls', 'ps', 'describe']],
  ['holdfast why', ['explain', 'events', 'debug']],
  ['holdfast check', ['lint', 'validate', 'doctor']],
  ['holdfast suspend', ['pause']],
  ['holdfast retry', ['rerun', 'resubmit']],
  ['holdfast dead-letters', ['dlq', 'redrive', 'replay']],
  ['holdfast install', ['upgrade']],
  ['holdfast --version', ['version']],
  ['kubectl delete run NAME', ['delete', 'rm']],
  ['holdfast cancel', ['kill', 'stop', 'abort', 'scancel']],
  ['holdfast sandbox up', ['up']],
  ['holdfast sandbox down', ['down']],
];

/** `message` is one of commander's errors. */
export function withSuggestion(message: string): string {
  const [line, word = ''] = /^error: unknown command '(.*)'$/m.exec(message) ?? [];
  if (!line) return message;
  const meant = MEANINGS.find(([, typed]) => typed.includes(word))?.[0];
  if (meant) return `${line}\n(Did you mean ${meant}?)\n`;
  return message.includes('(Did you mean') ? message : `${line}\n(--help lists the commands.)\n`;
}

/** Bytes to text and back, for the encodings that editors and PowerShell save manifests in. */
import { decoderFor, NOT_TEXT } from '../util/encoding.ts';

export const MAX_FILE_BYTES = 16 * 1024 * 1024;

export interface Encoding {
  name: string;
  byteOrderMark: boolean;
}

/** A fault in a file's text. */
export interface Fault {
  line?: number;
  message: string;
}

export type Decoded = { ok: true; text: string; encoding: Encoding } | { ok: false; fault: Fault };

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split(/\r\n?|\n/).length;
}

export function decode(bytes: Uint8Array): Decoded {
  if (bytes.length > MAX_FILE_BYTES) {
    return { ok: false, fault: { message: 'is larger than 16 MiB, the limit for a manifest file' } };
  }
  const isText = !decoderFor(bytes).decode(bytes).includes('\0');
  return isText ? decodeStrictly(bytes) : { ok: false, fault: { message: NOT_TEXT } };
}

/** Refuses only bytes that stand for no character. */
export function decodeStrictly(bytes: Uint8Array): Decoded {
  const decoder = decoderFor(bytes);
  const text = decoder.decode(bytes);
  const byteOrderMark = decoder.encoding !== 'utf-8' || Buffer.from('\ufeff').equals(bytes.subarray(0, 3));
  const encoding = { name: decoder.encoding, byteOrderMark };
  const again = text.includes('\ufffd') ? encode(text, encoding) : undefined;
  if (again && !again.equals(bytes)) {
    // An earlier line may hold a replacement character of its own.
    const offset = again.findIndex((byte, i) => byte !== bytes[i]);
    const before = decoder.decode(bytes.subarray(0, offset));
    const message = `this line is not valid ${encoding.name.toUpperCase()}. Save the file as UTF-8`;
    return { ok: false, fault: { line: lineAt(before, before.length), message } };
  }
  return { ok: true, text, encoding };
}

export function encode(text: string, { name, byteOrderMark }: Encoding): Buffer {
  const bytes = Buffer.from(byteOrderMark ? `\ufeff${text}` : text, name === 'utf-8' ? 'utf8' : 'utf16le');
  return name === 'utf-16be' ? bytes.swap16() : bytes;
}

/** The one interface behind which every kind of queue sits. */
import type { Content, Delivery, Depth, Receipt } from '../api/dispatcher-message.ts';
import type { CredentialName } from '../api/queue-sources.ts';

export type Credentials = Partial<Record<CredentialName, string>>;

export interface QueueOptions {
  credentials: Credentials;
  leaseSeconds: number;
  /** Names this reader to the queue. It stays the same across restarts. */
  consumer: string;
  /** Throws unless the operator may reach this host or URL. */
  permit: (target: URL) => void;
  now: () => number;
  /** `HOST:PORT` to connect to instead of the source's own, such as the near end of a port-forward. */
  via?: string;
}

/** A queue that can be measured. Every method throws only `QueueError`, and connects again if it must. */
export interface Gauge {
  depth(): Promise<Depth>;
  /** Also ends a `receive` that is waiting. */
  close(): void;
}

export interface DeadLetter {
  id: string;
  content: Content;
  reason: string;
}

export interface Queue extends Gauge {
  /** Leases at most `max` messages. If there are none, it waits a few seconds for one. */
  receive(max: number): Promise<Delivery[]>;
  /** Returns the time at which the lease now ends, or undefined if it is lost. */
  renew(receipt: Receipt): Promise<number | undefined>;
  /** Whether the message is certainly gone. `leased` says that the lease is known to hold. */
  acknowledge(receipt: Receipt, leased: boolean): Promise<boolean>;
  /** Returns the message to the queue, to be delivered again. */
  release(receipt: Receipt): Promise<void>;
  /** Copies it to the dead-letter queue. It is still to be acknowledged. */
  deadLetter(letter: DeadLetter): Promise<void>;
}

/** A message in the dead-letter queue. */
export interface StoredLetter {
  /** Its id there. */
  id: string;
  /** As it first was, without Holdfast's notes. */
  content: Content;
  /** Absent if Holdfast did not put it there, or had no room for a note. */
  reason?: string;
  diedAt: number;
  /** The queue itself says that it came from another source. */
  foreign?: boolean;
  /** Sends it to the source as a new message, and then removes it. False if someone else has done so meanwhile. */
  sendBack(): Promise<boolean>;
}

export interface DeadLetters {
  /** Names the dead-letter queue for people. */
  place: string;
  /**
   * The letters that are there when it is first asked, so that one which is sent back and fails again does not come
   * round. The copies that a crash left of one message are one letter.
   */
  read(): AsyncIterable<StoredLetter>;
  /** What a user should know of the reading so far, and of what was sent back. */
  remarks(): Promise<string[]>;
  /** Leaves the letters that were not sent back as they were. */
  close(): Promise<void>;
}

export type QueueFault =
  | 'NotAllowed'
  | 'BadCredentials'
  | 'Unreachable'
  | 'Forbidden'
  | 'QueueMissing'
  | 'NoDeadLetterQueue'
  | 'QueueError';

/** Its message is safe to show. A server's own words are left out, as they may quote a body or a credential. */
export class QueueError extends Error {
  readonly reason: QueueFault;

  constructor(reason: QueueFault, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const REQUEST_TIMEOUT = 10_000;

/** A name such as `ECONNREFUSED`, if that is all it is. */
export function errorCode(error: unknown): string {
  const { code, name, constructor } = error as NodeJS.ErrnoException;
  const word = code ?? (name === 'Error' ? constructor.name : name);
  return /^[\w.]{1,64}$/.test(word) ? word : 'Error';
}

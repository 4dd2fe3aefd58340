/** The types that the queue drivers and the Dispatcher's decisions share. */

/** The files that a Run's pods get. A driver can rebuild the message from them. */
export interface Content {
  body: Uint8Array;
  /** JSON: whatever else the message carries. Absent if that is nothing. */
  attributes?: Uint8Array;
}

/** The right to extend, acknowledge or release one delivery. */
export interface Receipt {
  handle: string;
  receivedAt: number;
}

export interface Delivery {
  /** The same for every delivery of a message. */
  id: string;
  content: Content;
  receipt: Receipt;
}

export interface Depth {
  waiting: number;
  /** Received by someone, and not yet acknowledged. */
  inFlight: number;
}

/** An SQS message as a body and attributes, and back as a dead letter or a replay of one. */
import type { Message, MessageAttributeValue, SendMessageRequest } from '@aws-sdk/client-sqs';
import type { Content } from '../../api/dispatcher-message.ts';
import type { DeadLetter } from '../queue.ts';

interface Attributes {
  groupId?: string;
  /** A binary value is in Base64. */
  attributes?: Record<string, { type: string; value: string }>;
}

const MOST_ATTRIBUTES = 10;
const MOST_BYTES = 2 ** 20;
const ROOM_FOR_NOTES = 768;
const REASON = 'holdfast-reason';
/** Only in a dead-letter queue that is not FIFO, which would lose the group. */
const GROUP = 'holdfast-group';

export function contentOf({ Body = '', Attributes, MessageAttributes = {} }: Message): Content {
  // Sorted, as every delivery of a message must give the same bytes.
  const entries = Object.entries(MessageAttributes)
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, { DataType: type = 'String', StringValue, BinaryValue }]) => {
      const value = BinaryValue ? Buffer.from(BinaryValue).toString('base64') : (StringValue ?? '');
      return [name, { type, value }] as const;
    });
  const rest: Attributes = {
    groupId: Attributes?.MessageGroupId,
    attributes: entries.length > 0 ? Object.fromEntries(entries) : undefined,
  };
  const body = Buffer.from(Body);
  return rest.groupId || rest.attributes ? { body, attributes: Buffer.from(JSON.stringify(rest)) } : { body };
}

export const isFifo = (url: string): boolean => url.endsWith('.fifo');

function restOf({ attributes }: Content): Attributes {
  return attributes ? (JSON.parse(Buffer.from(attributes).toString()) as Attributes) : {};
}

/** The message itself comes first: at SQS's limits it goes without the notes. */
function requestOf(url: string, content: Content, notes: [string, string][] = []): SendMessageRequest {
  const entries = Object.entries(restOf(content).attributes ?? {}).map(
    ([name, { type, value }]): [string, MessageAttributeValue] => [
      name,
      type.startsWith('Binary')
        ? { DataType: type, BinaryValue: Buffer.from(value, 'base64') }
        : { DataType: type, StringValue: value },
    ],
  );
  const hasRoom = content.body.length + (content.attributes?.length ?? 0) + ROOM_FOR_NOTES <= MOST_BYTES;
  for (const [name, value] of hasRoom ? notes.slice(0, MOST_ATTRIBUTES - entries.length) : [])
    entries.push([name, { DataType: 'String', StringValue: value }]);
  return {
    QueueUrl: url,
    MessageBody: Buffer.from(content.body).toString(),
    MessageAttributes: Object.fromEntries(entries),
  };
}

export function deadLetterRequest(url: string, { id, content, reason }: DeadLetter): SendMessageRequest {
  const { groupId } = restOf(content);
  const notes: [string, string][] = [[REASON, reason]];
  if (groupId && !isFifo(url)) notes.push([GROUP, groupId]);
  return {
    ...requestOf(url, content, notes),
    ...(isFifo(url) && { MessageGroupId: groupId ?? id, MessageDeduplicationId: id }),
  };
}

/** A message of the dead-letter queue `from`, as it was in `source`. */
export function withoutNotes(
  message: Message,
  from: string,
  source: string,
): { content: Content; reason?: string } {
  const { [REASON]: reason, [GROUP]: group, ...MessageAttributes } = message.MessageAttributes ?? {};
  // A FIFO queue needs a group, so a message that had none was given one.
  const own = isFifo(from) && !isFifo(source) ? undefined : message.Attributes?.MessageGroupId;
  const Attributes = { MessageGroupId: group?.StringValue ?? own };
  return { content: contentOf({ ...message, MessageAttributes, Attributes }), reason: reason?.StringValue };
}

/** A FIFO queue drops a second request with the same `key` for five minutes. */
export function replayRequest(url: string, content: Content, key: string): SendMessageRequest {
  const { groupId } = restOf(content);
  return {
    ...requestOf(url, content),
    ...(isFifo(url)
      ? { MessageGroupId: groupId ?? key, MessageDeduplicationId: key }
      : { MessageGroupId: groupId }),
  };
}

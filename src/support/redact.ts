// All redaction rules. Error messages, diagnoses and exported logs pass through this module.

export const REDACTED = '(redacted)';

const URL_USERINFO = /(?<=\w:\/\/)[^\s/?#"\\]+(?=@)/g;
/** The apiserver quotes a rejected patch, or the whole patched object, and does not always state its kind. */
const REJECTED_PATCH = /(?<=\bpatch: Invalid value: )(\\*)".*?(?<!\\)\1"(?=: |$)/gm;
/** The JSON decoder of old apiservers, such as 1.18, appends an excerpt of the input. */
const DECODER_EXCERPT = /(\bv1\.Secret\b.*?, error found in )#\d+ byte of .*\|\.\.\./g;
/** Server-side apply prints a value of the wrong type unquoted, so it extends to the next field error. */
const MISTYPED_DATA = /(\.(?:stringData|data)\b.{0,300}?: expected \w+, got )&[\s\S]*?(?=\n\s+\.\w.*: |$)/g;

/** Removes URL credentials, and the Secret values that the apiserver includes in its error messages. */
export function redactSecrets(text: string): string {
  const redacted = text
    .replace(URL_USERINFO, REDACTED)
    .replace(REJECTED_PATCH, REDACTED)
    .replace(DECODER_EXCERPT, `$1${REDACTED}`);
  const isOtherKind = text.includes(', Kind=') && !text.includes(', Kind=Secret)');
  return isOtherKind ? redacted : redacted.replace(MISTYPED_DATA, `$1${REDACTED}`);
}

/** Returns a copy of a JSON value with `redactSecrets` applied to every string. */
export function redactJson<T>(value: T): T {
  if (typeof value === 'string') return redactSecrets(value) as T;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(redactJson) as T;
  const copy = Object.fromEntries(Object.entries(value).map(([key, child]) => [key, redactJson(child)]));
  // A StatusCause stores the field name apart from the message.
  if (copy.field === 'patch' && typeof copy.message === 'string') {
    copy.message = redactSecrets(`patch: ${copy.message}`).slice('patch: '.length);
  }
  return copy as T;
}

/** Returns a Secret with its keys only. Annotations are omitted, because kubectl stores a copy of the data in one. */
export function redactSecretObject<T extends { metadata: object; data?: object }>(secret: T): T {
  const data = secret.data && Object.fromEntries(Object.keys(secret.data).map((key) => [key, '(hidden)']));
  return { ...secret, metadata: { ...secret.metadata, annotations: undefined }, data };
}

/** Redacts one log record: klog text with its continuation lines, or one line of JSON such as an audit event. */
export function redactLogRecord(record: string): string {
  if (!record.startsWith('{')) return redactSecrets(record);
  let parsed: { objectRef?: { resource?: string; subresource?: string } } & Record<string, unknown>;
  try {
    parsed = JSON.parse(record);
  } catch {
    return redactSecrets(record);
  }
  const redacted = redactJson(parsed);
  const { resource, subresource } = parsed.objectRef ?? {};
  if (resource === 'secrets' || resource === 'tokenreviews' || subresource === 'token') {
    for (const body of ['requestObject', 'responseObject']) redacted[body] &&= REDACTED;
  }
  const serialized = JSON.stringify(redacted);
  // An unaffected record stays byte for byte, including integers above 2^53.
  return serialized.includes(REDACTED) ? serialized : record;
}

// Bytes that were drawn at the start must not be the same for every message.
const key = crypto.randomUUID();

export default (): string => key;

/** A number, a pointer, or the header of a string. */
const SLOT_BYTES = 16;
const OBJECT_BYTES = 32;
/** Of a container with more members, only this many are measured. They stand for the rest. */
const MAX_SAMPLES = 64;
/** How many objects one call opens at most. */
const MAX_OBJECTS = 200;

/**
 * About how many bytes of memory a value holds, for bounding queues. Never throws. Large containers are sampled, so one
 * huge member among thousands of small ones may be missed, as are private fields and whatever lies very deep.
 */
export function roughSize(value: unknown): number {
  try {
    return sizeOf(value, undefined, MAX_OBJECTS);
  } catch {
    // A getter or a proxy threw.
    return OBJECT_BYTES;
  }
}

/** About what a value adds to another that is held already, without what the two share. */
export function addedSize(held: unknown, value: unknown): number {
  return roughSize([held, value]) - roughSize(held);
}

/** `opened` lists the objects counted so far, and may grow to the length `limit`. */
function sizeOf(value: unknown, opened: object[] | undefined, limit: number): number {
  if (typeof value !== "object" || value === null) return primitiveSize(value);
  if (opened?.includes(value)) return SLOT_BYTES;
  opened?.push(value);
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return OBJECT_BYTES + value.byteLength;
  if (value instanceof Blob) return OBJECT_BYTES + value.size;

  const isCollection = value instanceof Map || value instanceof Set;
  const members = isCollection ? firstMembers(value) : Array.isArray(value) ? value : Object.values(value);
  const count = isCollection ? value.size : members.length;
  const stride = Math.ceil(members.length / MAX_SAMPLES) | 1;
  let first = 0;
  let rest = 0;
  let samples = 0;
  for (let index = 0; index < members.length; index += stride) {
    const member: unknown = members[index];
    let size: number;
    if (typeof member !== "object" || member === null) size = primitiveSize(member);
    else {
      opened ??= [value];
      const room = limit - opened.length;
      // A member gets three quarters of the room, so that one deep member leaves some for the others.
      size = room > 0 ? sizeOf(member, opened, limit - Math.ceil(room / 4)) : rest / Math.max(samples - 1, 1);
    }
    if (samples++ === 0) first = size;
    else rest += size;
  }
  // What all members share is counted with the first, so the first does not stand for the rest.
  return OBJECT_BYTES + first + (samples > 1 ? Math.round((rest * (count - 1)) / (samples - 1)) : 0);
}

function primitiveSize(value: unknown): number {
  return typeof value === "string" ? SLOT_BYTES + value.length : SLOT_BYTES;
}

function firstMembers(collection: Iterable<unknown>): unknown[] {
  const members: unknown[] = [];
  for (const member of collection) if (members.push(member) === MAX_SAMPLES) break;
  return members;
}

import {
  checked,
  group,
  isRecord,
  number,
  oneOf,
  type Reader,
  required,
} from "../options/readers.js";

/**
 * What requests do while the store cannot be reached: wait for up to 30 s of outage and then
 * fail, fail at once, or carry on at a share (above 0, at most 1) of each limit.
 */
export type OnUnavailable = "wait" | "reject" | { localShare: number };

const named = oneOf("wait", "reject");
const shared = group({
  localShare: number("a number above 0 and at most 1", (share) => share > 0 && share <= 1),
});
const either = checked(
  "group",
  '"wait", "reject" or { localShare }',
  (value) => typeof value === "string" || isRecord(value),
);

export const onUnavailable: Reader<OnUnavailable> = {
  ...shared,
  read(value, path) {
    if (typeof either.read(value, path) === "string") return named.read(value, path);
    return { localShare: required(shared.read(value, path).localShare, path, "localShare") };
  },
};

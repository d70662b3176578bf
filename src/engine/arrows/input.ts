import type { StandardSchemaV1 } from "@standard-schema/spec";
import { copy } from "../../codec/copy.js";
import { FlowError } from "../../errors/flow-error.js";
import type { Site } from "../../flow/program.js";
import { andThen, isThenable, type Awaitable } from "../../support/thenable.js";
import { advance, failWith } from "../core/advance.js";
import type { Fiber } from "../core/fiber.js";
import { Root } from "./root.js";

const SHOWN_ISSUES = 10;

/** The start of a flow that has a schema or a `recover`. */
export function enterInput(fiber: Fiber, site: Site, value: unknown): void {
  // An instance's own input has been checked, since options and `params` need the converted value.
  const isRoot = fiber.frame instanceof Root && fiber.subflow === undefined;
  const schema = isRoot ? undefined : site.plan.definition.schema;
  if (!schema) return keepInput(fiber, site, value);
  const refuse = (thrown: unknown): void => failWith(fiber, site, thrown, value, 0, "INVALID_INPUT");
  let checked;
  try {
    checked = validate(schema, value);
  } catch (thrown) {
    return refuse(thrown);
  }
  if (isThenable(checked)) checked.then(({ input }) => keepInput(fiber, site, input), refuse);
  else keepInput(fiber, site, checked.input);
}

function keepInput(fiber: Fiber, site: Site, input: unknown): void {
  const { recovery } = site.next;
  if (recovery) {
    try {
      fiber.input = recovery.arrow.options.share && !recovery.recovery ? input : copy(input);
      fiber.record?.keepInput(input);
    } catch (thrown) {
      return failWith(fiber, site, thrown, input);
    }
  }
  advance(fiber, site.next, input);
}

/** Gives the converted input, or throws `INVALID_INPUT` with each thing that is wrong with it. */
export function validate(schema: StandardSchemaV1, value: unknown, node?: string): Awaitable<{ input: unknown }> {
  return andThen(schema["~standard"].validate(value), (result) => {
    if (!result.issues) return { input: result.value };
    const problems = result.issues.slice(0, SHOWN_ISSUES).map(({ path = [], message }) => {
      const where = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
      return where ? `${where}: ${message}` : message;
    });
    if (result.issues.length > SHOWN_ISSUES) problems.push(`and ${result.issues.length - SHOWN_ISSUES} more`);
    const cause = result.issues.map(({ path = [], message }) => ({
      message,
      path: path.map((part) => (typeof part === "object" ? part.key : part)),
    }));
    throw new FlowError("INVALID_INPUT", `invalid input: ${problems.join("; ")}`, { node, cause });
  });
}

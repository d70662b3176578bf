import type { Scheduler } from "../../components/component.js";
import { onNextTurn } from "../../support/next-turn.js";

/** For components that should act as soon as the stack is empty. */
export const promptly: Scheduler = { schedule: (task) => void Promise.resolve().then(task) };

/** For components that gain from seeing all the events of one turn of the event loop together. */
export const nextTurn: Scheduler = { schedule: onNextTurn };

import { QueueScheduler } from "./queue-scheduler.js";

/**
 * Runs tasks on this thread, one after another, in the order they were scheduled. While one awaits, the next starts,
 * so components on one scheduler can wait for each other.
 */
export class SequentialScheduler extends QueueScheduler {}

export { BasicComponent, type ComponentOptions } from "./basic-component.js";
export { ComponentError, type ComponentErrorCode } from "./component-error.js";
export { Component, type ExecutionState, type Scheduler, type Task } from "./component.js";
export { defaultScheduler, withScheduler } from "./schedulers/current.js";
export type { SchedulerOptions, WaitOptions } from "./schedulers/queue-scheduler.js";
export { SequentialScheduler } from "./schedulers/sequential-scheduler.js";

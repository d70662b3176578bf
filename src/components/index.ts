export { BasicComponent, type ComponentOptions } from "./basic-component.js";
export { ComponentError, type ComponentErrorCode } from "./component-error.js";
export { Component, type ExecutionState, type Scheduler, type Task } from "./component.js";
export { connect, type ConnectOptions } from "./ports/connect.js";
export {
  DISCONNECTED,
  EMPTY,
  InputPort,
  OutputPort,
  type Port,
  type ReadResult,
  type WriteResult,
} from "./ports/port.js";
export type { QuotaLimits } from "./resources/quota.js";
export { defaultScheduler, withScheduler } from "./schedulers/current.js";
export type { QueueScheduler, SchedulerOptions, WaitOptions } from "./schedulers/queue-scheduler.js";
export { type Needs, ResourceScheduler, type ResourceSchedulerOptions } from "./schedulers/resource-scheduler.js";
export { runSchedulers } from "./schedulers/run-schedulers.js";
export { SequentialScheduler } from "./schedulers/sequential-scheduler.js";
export { type PortEvent, type PortEventType, StandardComponent } from "./standard-component.js";
export type { ModuleTask } from "./threads/module-task.js";
export type { WorkerExit } from "./threads/pool-worker.js";
export { RemoteComponent } from "./threads/remote-component.js";
export type { RemoteInputPort, RemoteOutputPort } from "./threads/remote-port.js";
export { type ThreadPoolOptions, ThreadPoolScheduler } from "./threads/thread-pool-scheduler.js";

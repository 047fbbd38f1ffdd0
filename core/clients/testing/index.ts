// `boxlog/testing`: a real core and real brokers in a temporary home, for integration tests.
export type { Approval, Change, EventOf, LogEvent, Task, TaskState } from '../../../shared/events.ts';
export type { SpecInput } from '../../../shared/spec.ts';
export { type BoxOptions, type EventMatch, startBox, TestBox } from './box.ts';
export { type MockModel, type ModelRequest, startMockModel, type Turn } from './mock-model.ts';
export type { Reply } from './request.ts';
export type { TestTask } from './task.ts';
export { until } from './wait.ts';

/** The model services whose requests and replies the box can read. */
export const MODEL_SERVICES = ['anthropic', 'openai', 'google'] as const;
export type ModelService = (typeof MODEL_SERVICES)[number];

/** A service that a task may call with a key it never sees. */
export interface Upstream {
  name: string;
  /** The service's base URL. */
  url: string;
  /** The request header that carries the key. */
  header: string;
  /** The name of the key in the vault. */
  secret: string;
  /** Put before the key in the header, such as `Bearer `. */
  prefix?: string;
  /** The variable that tells the task its local base URL. The placeholder is in the variable named `secret`. */
  urlEnv: string;
  /** Whose API it speaks. Its calls are then recorded, priced and capped, and its other routes are closed. */
  meter?: ModelService;
}

/** How a broker meters one upstream for its task. */
export interface MeterRules {
  service: ModelService;
  /** The task's `modelTools`. */
  tools: string[];
  /** Whether prompts and replies are recorded. */
  content: boolean;
}

/** An upstream as the core hands it to a broker, which serves it at `/upstream/<name>` on the task's proxy. */
export interface UpstreamRoute {
  name: string;
  url: string;
  header: string;
  /** The whole value of the header: prefix and key. Undefined while the vault lacks the key. */
  credential: string | undefined;
  /** What the task has in place of the key; a request must show it. */
  placeholder: string;
  meter?: MeterRules;
}

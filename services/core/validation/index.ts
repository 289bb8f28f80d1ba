/* The checks that need no state. Each takes a value that has the schema's shape, and gives its first problem or null. */

export { adminProblem } from "./admin.js";
export { callProblem } from "./call.js";
export { launchProblem } from "./launch.js";
export { heartbeatProblem, nodeProblem } from "./node.js";
export { describeProblem, type Problem } from "./problem.js";
export { queuesProblem } from "./queues.js";
export { requestProblem, requestsProblem } from "./request.js";
export { idProblem, nameProblem } from "./values.js";

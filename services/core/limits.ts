/** The limits on what users send. docs/limits.md lists them. */
export const limits = {
  /** One message on an input topic, and so one call. */
  messageBytes: 352 * 1024,
  /** The largest gang, with the longest names and the most devices, fits in a proposal, and its events in a batch. */
  proposalBytes: 950_000,
  batchBytes: 1_000_000,
  /** Of the events of one update, or of one file that is applied to an open job. */
  changeBytes: 800_000,
  /** Of a producer's compressed batch on Kafka, where the broker does not unpack it. */
  unpackedBatchBytes: 8 * 1024 * 1024,
  /** Of the calls that wait for the schema registry, from one team or from the cluster's own topic. */
  heldCallBytes: 32 * 1024 * 1024,
  heldSchemas: 100,
  deadLettersListed: 10_000,
  idLength: 128,
  nameLength: 256,
  messageLength: 2_000,
  urlLength: 8_192,
  pathLength: 4_096,
  /** Of an argument, or a variable with its name. Linux starts no process with a longer one: see execve(2). */
  argumentBytes: 131_071,
  /** Each also takes a pointer, and all must fit in the 2 MiB that Linux allows by default. */
  arguments: 100_000,
  /** Of a container, with threads. A large one has so many for each core instead. */
  processes: 4_096,
  processesPerCore: 512,
  groups: 1_024,
  expressionLength: 4_096,
  expressionDepth: 32,
  requestsPerCall: 5_000,
  requestsPerApplication: 200_000,
  /** A master's requests that have nothing open or running and can still be adjusted. */
  idleRequestsPerApplication: 1_000,
  count: 10_000_000,
  gangMembers: 4_096,
  gangRequests: 256,
  /** With the largest launch, a member's start order still fits in one message. */
  gangHostsBytes: 630_000,
  /** In a job's `after`, and in its `afterAny`. A request may wait for any number of those that are sent with it. */
  upstreamApplications: 1_000,
  /** Of a schedule's times that passed while no committer led, the first fires, and those this recent. */
  scheduleCatchUpMs: 3_600_000,
  /** In one pool, and of one request that is no gang. Further requests wait in line without one. */
  reservations: 256,
  reservedContainers: 1_024,
  /** For one answer of `why`: the waiting requests that it sorts, and its looks at a node or a container. */
  sortedLine: 20_000,
  forecastLooks: 250_000,
  /** In one plan: the requests in line, and also the jobs that wait for a time. */
  plannedStarts: 100,
  tags: 32,
  preferredPlaces: 1_000,
  avoidedNodes: 100_000,
  /** Of each list of containers or requests in one Allocate. */
  changesPerCall: 20_000,
  cpuMilli: 100_000_000,
  memoryMiB: 1_000_000_000,
  gpus: 64,
  namedResources: 32,
  namedAmount: 1_000_000_000,
  attributes: 128,
  attributeValueLength: 1_024,
  ports: 32,
  shortestHealthIntervalMs: 100,
  healthFailures: 1_000,
  artifacts: 32,
  /** Of a launch, and the folders that a node allows. */
  mounts: 32,
  imageLength: 512,
  /** Those that are named by a tag. */
  imagesPerApplication: 1_000,
  /** Of one launch's upload, unpacked. It must fit in a node's cache of artifacts. */
  uploadBytes: 8 * 2 ** 30,
  uploadFiles: 200_000,
  uploadArchives: 16,
  outputPatterns: 64,
  /** Of one container's archive. */
  outputBytes: 64 * 2 ** 30,
  /** Of files over 1 MiB, at one gateway. With S3 each holds up to 32 MiB of memory. */
  largeWritesPerUser: 16,
  largeWritesPerGateway: 64,
  /** Of the end of each stream of an ended container, at a gateway. */
  keptLogBytes: 256 * 2 ** 20,
  retries: 1_000_000,
  lostRuns: 100,
  priority: 1_000_000,
  durationMs: 10 * 365 * 86_400_000,
  liveApplications: 1_000_000,
  unacknowledgedNotices: 1_000_000,
  nodes: 200_000,
  /** Of nodes in the list, and of forgotten ones that may come back. */
  nodeKeys: 250_000,
  /** The leading committer has a few connections to Kafka for each. */
  teams: 100,
  teamNameLength: 40,
  /** Of each of a team's users, groups and queues. */
  teamEntries: 1_000,
  reportsPerHeartbeat: 500,
  /** Of an HTTP request. JSON and YAML take several times the room of the message that they become. */
  bodyBytes: 4 * 1024 * 1024,
  bodyValues: 300_000,
  bodyObjects: 50_000,
  /** Of a job or queue file. */
  fileTokens: 200_000,
  fileValues: 150_000,
  fileMappings: 15_000,
  fileCharacters: 1024 * 1024,
  queues: 2_000,
  queueDepth: 16,
  queueWeight: 1_000_000,
  queueSubmitters: 10_000,
  /** That all queues together name. */
  queuePools: 256,
  poolsPerApplication: 16,
  /** Each minute, at one gateway. */
  sessionsPerContainer: 256,
  sessionFrameBytes: 1_048_576,
  /** As JSON in a URL, which must fit in a request's headers beside the token. */
  execCommandBytes: 8_000,
  keptInputBytes: 67_108_864,
  terminalSide: 10_000,
  accessEventsPerCaller: 600,
  accessEventsPerGateway: 6_000,
  refusalEventsPerCaller: 10,
  refusalEventsPerGateway: 100,
  signInCallsPerAddress: 3_000,
  signInCallsPerGateway: 12_000,
  /** As JSON. With more, the token would not fit in a header. */
  signInGroupsLength: 8_000,
  /** Of one answer of `usage`. An exported table has no limit. */
  usageRows: 200_000,
  /** A submission first sent longer ago than this is refused. Tombstones last twice as long. */
  repeatWindowMs: 3_600_000,
} as const;

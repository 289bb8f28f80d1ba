// Generated from schemas/*.avsc by `make generate`. Do not edit.

/** Ends an application. An id that is not yet known is blocked, so that an overtaken submission does not run. */
export interface Kill {
  readonly type: "Kill";
  /** Its id. */
  readonly application: string;
  /** Whether it holds only for an application of the author's own. */
  readonly asOwner: boolean;
  /** Whether its processes get SIGKILL at once, even if it is already being stopped. */
  readonly force: boolean;
}

/** Gives a node nothing new. */
export interface Drain {
  readonly type: "Drain";
  /** Its name. */
  readonly node: string;
  /** After this long its containers end as DRAINED; with null they stay. */
  readonly deadlineMs: (null | number);
}

/** Gives a node work again. */
export interface Undrain {
  readonly type: "Undrain";
  /** Its name. */
  readonly node: string;
}

/** Declares a node lost now and takes it off the list. If its agent lives, it joins again. */
export interface ForgetNode {
  readonly type: "ForgetNode";
  /** Its name. */
  readonly node: string;
}

/** A part of the parent: percent or absolute. */
export interface Share {
  /** From 0 to 100; null for an absolute share. */
  readonly percent: (null | number);
  /** Amounts named cpu (thousandths), memory (MiB), gpu (thousandths) or after a named resource. */
  readonly absolute: readonly (Quantity)[];
}

/** FAIR serves the user with the lowest share, FIFO the oldest application. */
export type QueueOrder = "FAIR" | "FIFO";

/** A queue's shares in one pool. Where one is null, the queue's own holds if it is a percentage, or if this is the queue's own pool. */
export interface PoolShares {
  /** The pool's name. */
  readonly pool: string;
  /** Of the parent's guarantee in this pool. */
  readonly guarantee: (null | Share);
  /** Of the parent's max in this pool. */
  readonly max: (null | Share);
  /** Of this queue's max in this pool, for any one user. */
  readonly userMax: (null | Share);
}

/** One queue's settings. */
export interface QueueSpec {
  /** Names joined by dots, from root: root.prod.web. */
  readonly path: string;
  /** Of the parent's guarantee. With null the queue gets its weight's part of what is left. */
  readonly guarantee: (null | Share);
  /** Read if there is no guarantee. */
  readonly weight: number;
  /** Of the parent's max, and never passed; null means all of it. */
  readonly max: (null | Share);
  /** Of this queue's max, for any one user; null means all of it. */
  readonly userMax: (null | Share);
  /** Among applications of one priority; null means as the parent, and FAIR at root. */
  readonly order: (null | QueueOrder);
  /** spread, pack or defragment; null means as the parent, and spread at root. */
  readonly strategy: (null | string);
  /** Whether borrowed room can be taken back; null means as the parent, and true at root. */
  readonly preemptible: (null | boolean);
  /** The longest time limit of a request; null means as the parent. */
  readonly maxTimeLimitMs: (null | number);
  /** For a request that names none; null means as the parent, or else the longest. */
  readonly defaultTimeLimitMs: (null | number);
  /** Users, group:NAME entries, or * for everyone; null means as the parent, and everyone at root. */
  readonly submit: (null | readonly (string)[]);
  /** Where requests run that name no pool, and where this queue's absolute shares hold; null means as the parent, and default at root. */
  readonly pool: (null | string);
  /** Other shares for some pools. */
  readonly pools: readonly (PoolShares)[];
  /** Orders this queue's children, or its users, by past use that loses half its weight in this time; null means by present use. */
  readonly halfLifeMs: (null | number);
  /** Between users, a higher priority counts as this one; null means as the parent, and no bound at root. */
  readonly maxPriority: (null | number);
  /** A longer killGraceMs is cut to this; null means as the parent, and five minutes at root. */
  readonly maxKillGraceMs: (null | number);
}

/** Replaces the queue tree. A removed queue that has work drains. */
export interface ApplyQueues {
  readonly type: "ApplyQueues";
  /** Every queue but root, parents before their children. */
  readonly queues: readonly (QueueSpec)[];
}

/** Makes gateways, nodes and the committer refuse one token, or all that a user has been issued so far. */
export interface RevokeTokens {
  readonly type: "RevokeTokens";
  /** A token's id, never the token. */
  readonly tokenId: (null | string);
  /** A user, if tokenId is null. */
  readonly user: (null | string);
  /** With a user: whether their applications are killed too. */
  readonly kill: boolean;
}

/** Makes a key the cluster's, and retires the others. */
export interface TrustKey {
  readonly type: "TrustKey";
  /** An Ed25519 public key, in base64url. */
  readonly key: string;
  /** How long the others stay good. With null, the call does nothing unless the cluster has no key yet. */
  readonly overlapMs: (null | number);
}

/** What calls on a team's topic may name. */
export interface TeamSpec {
  /** Its topics are teams.NAME.requests and teams.NAME.replies. */
  readonly name: string;
  /** Whom it may call as. */
  readonly users: readonly (string)[];
  /** The groups that it may claim for them. */
  readonly groups: readonly (string)[];
  /** Paths. Each covers the queues below it. */
  readonly queues: readonly (string)[];
}

/** Makes the committer read a team's own topic, or changes what the team may name there. */
export interface SetTeam {
  readonly type: "SetTeam";
  /** All of it. */
  readonly team: TeamSpec;
  /** The Kafka cluster's id and that of the team's requests topic, joined by a slash. With null the team must exist, and keeps its topics. */
  readonly bus: (null | string);
  /** The offset at which reading starts, unless the team has that topic already. */
  readonly from: number;
}

/** Makes the committer stop reading and writing a team's topics. */
export interface RemoveTeam {
  readonly type: "RemoveTeam";
  /** The team's. */
  readonly name: string;
}

/** FIRST_USE is of a token that no gateway issued. EXEC, FORWARD and INPUT are sessions with a running container. */
export type AccessKind = "SIGN_IN" | "TOKEN_ISSUED" | "FIRST_USE" | "EXPORT" | "REFUSAL" | "EXEC" | "FORWARD" | "INPUT";

/** An entry in the audit of access. */
export interface Access {
  /** What it was. */
  readonly kind: AccessKind;
  /** Who acted; null for a caller without a good token. */
  readonly user: (null | string);
  /** The id of the token that was issued, or else of the caller's. */
  readonly tokenId: (null | string);
  /** The IP address that the gateway saw. */
  readonly address: string;
  /** More, for people. */
  readonly detail: string;
  /** Of a refusal: how many the gateway has left out since the last that it recorded, to bound their rate. */
  readonly unrecorded: number;
  /** Of a session: whose container it is with. */
  readonly application: (null | string);
}

/** Puts an access in the log. Gateways send it. */
export interface RecordAccess {
  readonly type: "RecordAccess";
  /** What happened. */
  readonly access: Access;
}

/** Changes an open application, within its queue's rules. What is null stays. All of it takes effect, or none. */
export interface UpdateApplication {
  readonly type: "UpdateApplication";
  /** Its id. */
  readonly application: string;
  /** Whether it holds only for an application of the author's own, and by the rules for users. */
  readonly asOwner: boolean;
  /** The author's, for the submit lists of queues. */
  readonly groups: readonly (string)[];
  /** The request of a job to change. With null, maxRunning and timeLimitMs hold for each, and count needs the job to have only one. */
  readonly request: (null | string);
  /** Of the request if one is named, and otherwise of the application. */
  readonly priority: (null | number);
  /** Where the application moves. It must have no containers. */
  readonly queue: (null | string);
  /** How many indexes the request has in all. */
  readonly count: (null | number);
  /** 0 lifts the bound. */
  readonly maxRunning: (null | number);
  /** It holds for running containers too, from their start. */
  readonly timeLimitMs: (null | number);
}

/** Keeps a job from starting more containers, or releases it. Only an operator releases an operator's hold. */
export interface HoldJob {
  readonly type: "HoldJob";
  /** Its id. */
  readonly application: string;
  /** Whether it holds only for an application of the author's own, and by the rules for users. */
  readonly asOwner: boolean;
  /** False releases it. */
  readonly held: boolean;
}

/** Ends some indexes of a job, which then fails. A service's copies are replaced instead. */
export interface KillIndexes {
  readonly type: "KillIndexes";
  /** Its id. */
  readonly application: string;
  /** Whether it holds only for an application of the author's own, and by the rules for users. */
  readonly asOwner: boolean;
  /** Null if the job has only one. */
  readonly request: (null | string);
  /** Such as 3-5,9. */
  readonly indexes: string;
}

/** Makes an open job of the author's own what these settings and requests say. A service that differs is replaced copy by copy. */
export interface ApplyJob {
  readonly type: "ApplyJob";
  /** Its id. */
  readonly application: string;
  /** The author's, for the submit lists of queues. */
  readonly groups: readonly (string)[];
  /** As in a Submit. */
  readonly settings: ApplicationSettings;
  /** As in a Submit. */
  readonly requests: readonly (Request)[];
}

/** Refuses a node's key for good, revokes the token that it joined with, and takes it off the list. */
export interface RevokeNode {
  readonly type: "RevokeNode";
  /** Its name. */
  readonly node: string;
}

/** What operators and gateways write to the admin topic. It is answered on the replies topic, under its id, by Accepted or Refused. */
export interface AdminCall {
  /** Random, and the key of the reply. A repeat keeps it, and takes no effect again. */
  readonly id: string;
  /** The person, who is named in the event. */
  readonly author: string;
  /** What is asked. */
  readonly body: (Kill | Drain | Undrain | ForgetNode | ApplyQueues | RevokeTokens | TrustKey | SetTeam | RemoveTeam | RecordAccess | UpdateApplication | HoldJob | KillIndexes | ApplyJob | RevokeNode);
  /** When the call was first sent, in milliseconds since 1970. A repeat keeps it. With null, the time at which the broker appended it stands in. */
  readonly sentAtMs: (null | number);
}

/** What committers write to the events topic between batches. The leader's are its sign of life, and let a follower notice a lost tail. */
export interface Announcement {
  /** Of the last batch in the store. */
  readonly revision: number;
  /** The sender's epoch. */
  readonly epoch: number;
  /** The cluster's clock now. */
  readonly clockMs: number;
  /** After this much silence a standby may take the lead. A leader that stops says 0. */
  readonly sessionMs: number;
  /** Null from a leader. A standby that misses the leader sends a random id, to learn whether the topic still carries messages. */
  readonly probe: (null | string);
}

/** How a gang's members find each other. */
export interface Rendezvous {
  /** For HEDDLE_GANG_RANK: from 0, across the gang's requests in the order sent. */
  readonly rank: number;
  /** For HEDDLE_GANG_HOSTS: each member's host by rank, joined by commas. */
  readonly hosts: string;
  /** For HEDDLE_GANG_PORT: where rank 0 may listen. */
  readonly port: number;
}

/** Run a container's process, at most once. */
export interface StartOrder {
  readonly type: "StartOrder";
  /** The order's number; 0 from a proxy. */
  readonly number: number;
  /** The container's id. */
  readonly container: number;
  /** Its application. */
  readonly application: string;
  /** The application's user. */
  readonly user: string;
  /** When the application was opened, which tells one life of its id from the next. The container's token is bound to it. */
  readonly openedAtMs: number;
  /** From 0, in the order of the users' first applications. A node adds it to the first uid of its range. */
  readonly userNumber: (null | number);
  /** Its request. */
  readonly request: string;
  /** The request's role. */
  readonly role: string;
  /** For HEDDLE_INDEX. */
  readonly index: number;
  /** For HEDDLE_COUNT. */
  readonly count: number;
  /** For HEDDLE_ATTEMPT: 1 the first time that this index runs. */
  readonly run: number;
  /** Its limits. */
  readonly size: Resources;
  /** A guaranteed container's devices. */
  readonly gpus: readonly (number)[];
  /** An opportunistic container goes through the node's queue. */
  readonly execution: Execution;
  /** The process. */
  readonly launch: Launch;
  /** The request's, with its default filled in. Null, from an earlier release, means RUN. */
  readonly onCutOff: (null | OnCutOff);
  /** What the launch's image means in this application, if a node has resolved it yet. */
  readonly imageDigest: (null | string);
  /** For a gang's member. */
  readonly gang: (null | Rendezvous);
}

/** End a container and report it, even if the node does not hold it. */
export interface StopOrder {
  readonly type: "StopOrder";
  /** The order's number. */
  readonly number: number;
  /** The container's id. */
  readonly container: number;
  /** Whether SIGKILL comes at once. It may follow an order without it. */
  readonly force: boolean;
}

/** Promote or demote a container without restarting it. */
export interface ExecutionOrder {
  readonly type: "ExecutionOrder";
  /** The order's number. */
  readonly number: number;
  /** The container's id. */
  readonly container: number;
  /** What it becomes. */
  readonly execution: Execution;
  /** Its devices, if it is promoted before it has started. */
  readonly gpus: readonly (number)[];
}

/** Send a container the signal that its launch names. An agent that knows no such launch never gets one. */
export interface SignalOrder {
  readonly type: "SignalOrder";
  /** The order's number. */
  readonly number: number;
  /** The container's id. */
  readonly container: number;
}

/** The digest that a container must run. It is not the reported one if the tag has moved since another node asked. */
export interface ContainerImage {
  /** The container's id. */
  readonly container: number;
  /** The one in the log. */
  readonly digest: string;
}

/** LIST_HELD: the digests differ, so send the ids. REJOIN: this incarnation was declared lost; stop everything, then join as a new one. NAME_TAKEN: another live agent has this name. */
export type Instruction = "NONE" | "LIST_HELD" | "REJOIN" | "NAME_TAKEN";

/** What the committer tells one node. */
export interface NodeOrders {
  /** The node's name. */
  readonly node: string;
  /** Another incarnation ignores all of this. */
  readonly incarnation: number;
  /** The orders follow this number. An agent that has applied less has missed some, and applies none of these. */
  readonly after: number;
  /** The orders are all up to this number that still matter. */
  readonly through: number;
  /** By rising number. */
  readonly orders: readonly ((StartOrder | StopOrder | ExecutionOrder | SignalOrder))[];
  /** The node's reports up to this number are in the log. */
  readonly acknowledged: number;
  /** The most opportunistic containers that may wait. */
  readonly queueLimit: number;
  /** The silence after which the node is declared lost. */
  readonly nodeTimeoutMs: (null | number);
  /** Containers that the log does not know. Stop those that are there. */
  readonly strays: readonly (number)[];
  /** The answers to the TagResolved reports that this acknowledges. */
  readonly images: readonly (ContainerImage)[];
  /** What else to do. */
  readonly instruction: Instruction;
}

/** A locally granted container. The committer's own order for it follows, and starts nothing twice. */
export interface LocalStart {
  /** The node's name. */
  readonly node: string;
  /** Another incarnation ignores it. */
  readonly incarnation: number;
  /** Of the call that it was granted for. */
  readonly attempt: number;
  /** Of that call. */
  readonly sequence: number;
  /** What to start. */
  readonly order: StartOrder;
}

/** What goes to the assignments topic. One message serves many nodes, all of which hash to its partition, so it has no key. */
export interface Assignments {
  /** From the committer. */
  readonly nodes: readonly (NodeOrders)[];
  /** From a master proxy, outside the committer's numbering. Agents take them only from the starts topic, in a Signed envelope. */
  readonly localStarts: readonly (LocalStart)[];
}

/** What the committer writes to the dead-letters topic for input that it cannot decode. The input itself stays where it stood. */
export interface DeadLetter {
  /** Without the prefix. */
  readonly topic: string;
  /** Where it stood. */
  readonly partition: number;
  /** Where it stood. */
  readonly offset: number;
  /** When it was read, in milliseconds since 1970. */
  readonly timeMs: number;
  /** Why it could not be decoded. */
  readonly cause: string;
  /** The start of its key, as text. */
  readonly key: (null | string);
}

/** The topics that are read exactly once. */
export type InputTopic = "requests" | "admin" | "forwarded";

/** How far one partition has been read. */
export interface InputOffset {
  /** Without the prefix. */
  readonly topic: InputTopic;
  /** The partition. Release 0.1.0 has an int here, so it refuses these batches, whose newer fields it would drop without a word. */
  readonly partition: number;
  /** The first offset that the log does not cover. */
  readonly next: number;
  /** Whose topic it is; null for the cluster's own. */
  readonly team: (null | string);
}

/** A committer took the lead. */
export interface EpochStarted {
  readonly type: "EpochStarted";
  /** Its name. */
  readonly leader: string;
  /** Identifies the Kafka cluster and input topics that offsets refer to; null for the in-process bus. */
  readonly bus: (null | string);
}

/** An operator accepted other input topics. The batch's offsets are the positions in them. */
export interface InputsAdopted {
  readonly type: "InputsAdopted";
  /** The person. */
  readonly author: string;
  /** As in EpochStarted. */
  readonly bus: string;
}

/** The log was restored and may be older than the cluster. Every node is lost, every master's application stops, and container ids skip ahead. */
export interface GenerationStarted {
  readonly type: "GenerationStarted";
  /** The person. */
  readonly author: string;
  /** The next container's id. */
  readonly nextContainer: number;
}

/** The queue tree was replaced. */
export interface QueuesApplied {
  readonly type: "QueuesApplied";
  /** The person. */
  readonly author: string;
  /** Every queue but root, parents first. */
  readonly queues: readonly (QueueSpec)[];
}

/** One token, or all that a user was issued up to the batch's time, stopped working. */
export interface TokensRevoked {
  readonly type: "TokensRevoked";
  /** The person. */
  readonly author: string;
  /** The token's id. */
  readonly tokenId: (null | string);
  /** The user, if tokenId is null. */
  readonly user: (null | string);
}

/** Requests may name these plug-ins. */
export interface AlgorithmsOffered {
  readonly type: "AlgorithmsOffered";
  /** Their names. */
  readonly names: readonly (string)[];
}

/** The committer set the length of every node's queue. */
export interface QueueLimitSet {
  readonly type: "QueueLimitSet";
  /** The most opportunistic containers that may wait on a node. */
  readonly limit: number;
}

/** So many nodes fell silent at once that none is declared lost for now. */
export interface ExpiryPaused {
  readonly type: "ExpiryPaused";
  /** How many are silent. */
  readonly silent: number;
  /** Of how many. */
  readonly nodes: number;
}

/** Silent nodes are declared lost again. */
export interface ExpiryResumed {
  readonly type: "ExpiryResumed";
}

/** A new or lost node is alive and empty. */
export interface NodeJoined {
  readonly type: "NodeJoined";
  /** Its name. */
  readonly node: string;
  /** As in its heartbeats. */
  readonly incarnation: number;
  /** What it is. */
  readonly spec: NodeSpec;
  /** Of Heddle, in its agent. */
  readonly version: string;
  /** The fingerprint of the Assignments schema that its agent reads. */
  readonly orderFormat: string;
}

/** A live node's agent described it differently, or is of another version. Its containers stay. */
export interface NodeChanged {
  readonly type: "NodeChanged";
  /** Its name. */
  readonly node: string;
  /** What it is now. */
  readonly spec: NodeSpec;
  /** Of Heddle, in its agent. */
  readonly version: string;
  /** The fingerprint of the Assignments schema that its agent reads. */
  readonly orderFormat: string;
}

/** A node has not been heard for a third of the node timeout, though Kafka works. Gateways stop vouching for it. */
export interface NodeSilent {
  readonly type: "NodeSilent";
  /** Its name. */
  readonly node: string;
}

/** A silent node was heard again before it was lost. */
export interface NodeHeard {
  readonly type: "NodeHeard";
  /** Its name. */
  readonly node: string;
}

/** A node that was lost has returned, and told how one of its containers really ended. It changes nothing. */
export interface LostContainerReported {
  readonly type: "LostContainerReported";
  /** Its name. */
  readonly node: string;
  /** The container's application. */
  readonly application: string;
  /** The container's id. */
  readonly container: number;
  /** KILLED if the node ended it on its return. */
  readonly reason: EndReason;
  /** The process's status. */
  readonly exitCode: (null | number);
}

/** A node is gone. Each container on it ends as NODE_LOST, or with the reason it was already being stopped for. */
export interface NodeLost {
  readonly type: "NodeLost";
  /** Its name. */
  readonly node: string;
  /** How the committer knows. */
  readonly message: string;
}

/** A lost node left the list. */
export interface NodeForgotten {
  readonly type: "NodeForgotten";
  /** Its name. */
  readonly node: string;
  /** The person; null if it had been lost for a week, or gave way to a new node at the limit. */
  readonly author: (null | string);
}

/** A node gets nothing new. */
export interface NodeDrained {
  readonly type: "NodeDrained";
  /** Its name. */
  readonly node: string;
  /** The person; null for the node's health check. */
  readonly author: (null | string);
  /** How long its containers may stay. */
  readonly deadlineMs: (null | number);
  /** What the health check said. */
  readonly message: string;
}

/** Each container on a draining node is stopped as DRAINED. */
export interface DrainExpired {
  readonly type: "DrainExpired";
  /** Its name. */
  readonly node: string;
}

/** A node gets work again. */
export interface NodeUndrained {
  readonly type: "NodeUndrained";
  /** Its name. */
  readonly node: string;
  /** The person; null for the node's health check. */
  readonly author: (null | string);
}

/** A node has failed work of one user that runs well elsewhere. For a while it gets none of that user's, and other users' last. */
export interface NodeSetAside {
  readonly type: "NodeSetAside";
  /** Its name. */
  readonly node: string;
  /** Whose work it has failed. */
  readonly user: string;
  /** How many containers in a row. */
  readonly failures: number;
  /** For how long, from the batch's clock. */
  readonly forMs: number;
}

/** A node that was set aside gets the user's work again. */
export interface NodeReinstated {
  readonly type: "NodeReinstated";
  /** Its name. */
  readonly node: string;
  /** Whose work it had failed. */
  readonly user: string;
  /** The person; null if its time is up, or the user's work has completed there. */
  readonly author: (null | string);
}

/** An application began, in attempt 1. */
export interface ApplicationOpened {
  readonly type: "ApplicationOpened";
  /** Its id. */
  readonly application: string;
  /** Its owner. */
  readonly user: string;
  /** With the name filled in and the queue's full path. */
  readonly settings: ApplicationSettings;
  /** Of the call. */
  readonly nonce: string;
  /** The master's timeout; null for a job. */
  readonly timeoutMs: (null | number);
  /** How its notices are written: a Reply schema's fingerprint, json, or confluent:FINGERPRINT:ID. */
  readonly replyFormat: string;
  /** The team on whose topic the call came. Notices go to its replies topic alone. */
  readonly team: (null | string);
}

/** A master registered for an open application, and fenced the attempt before. */
export interface AttemptStarted {
  readonly type: "AttemptStarted";
  /** Its id. */
  readonly application: string;
  /** The person. */
  readonly user: string;
  /** The new attempt. */
  readonly attempt: number;
  /** Of the call. */
  readonly nonce: string;
  /** How many nonces the application remembers: the opening call's, and those of its latest attempts. */
  readonly noncesKept: number;
  /** How its notices are written: a Reply schema's fingerprint, json, or confluent:FINGERPRINT:ID. */
  readonly replyFormat: string;
  /** The team on whose topic the call came. Notices go to its replies topic alone. */
  readonly team: (null | string);
}

/** An Allocate was taken. The events that it caused follow. */
export interface CallAccepted {
  readonly type: "CallAccepted";
  /** Its id. */
  readonly application: string;
  /** The person. */
  readonly user: string;
  /** Of the call. */
  readonly sequence: number;
}

/** A submission, a registration or the content of an Allocate was refused. */
export interface CallRefused {
  readonly type: "CallRefused";
  /** The id that the call named. */
  readonly application: string;
  /** The person. */
  readonly user: string;
  /** The number that an Allocate used up. */
  readonly sequence: (null | number);
  /** The kind of cause. */
  readonly reason: CallRefusal;
  /** The cause. */
  readonly message: string;
  /** How many of the attempt's latest refused Allocates the application remembers. */
  readonly refusalsKept: number;
}

/** A master needs these notices no more. */
export interface NoticesAcknowledged {
  readonly type: "NoticesAcknowledged";
  /** Its id. */
  readonly application: string;
  /** The last number. */
  readonly through: number;
}

/** New demand, sent together. */
export interface RequestsAdded {
  readonly type: "RequestsAdded";
  /** Its id. */
  readonly application: string;
  /** As sent, with the queue's default time limit filled in. */
  readonly requests: readonly (Request)[];
}

/** An adjustment or a cancel moved an open count. */
export interface RequestAdjusted {
  readonly type: "RequestAdjusted";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** The true change, which never takes the count below zero. */
  readonly by: number;
  /** After a cancel, a job runs none of the request's containers again. */
  readonly cancelled: boolean;
}

/** An application's list of nodes to avoid changed. */
export interface AvoidanceChanged {
  readonly type: "AvoidanceChanged";
  /** Its id. */
  readonly application: string;
  /** Added. */
  readonly avoid: readonly (string)[];
  /** Then removed. */
  readonly unavoid: readonly (string)[];
}

/** Containers of one request exist. The open count falls by their number. */
export interface ContainersGranted {
  readonly type: "ContainersGranted";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** One entry each. */
  readonly containers: readonly (Grant)[];
  /** The constraints that the soft algorithm broke for each of them. */
  readonly broke: readonly (string)[];
  /** The node whose local scheduler granted them. */
  readonly proxy: (null | string);
}

/** The grants just before complete a gang, whose members start now. */
export interface GangFormed {
  readonly type: "GangFormed";
  /** Its id. */
  readonly application: string;
  /** The gang's first request. */
  readonly request: string;
  /** For HEDDLE_GANG_PORT. */
  readonly port: number;
}

/** A master gave a lease its process. */
export interface ContainerLaunched {
  readonly type: "ContainerLaunched";
  /** The container's id. */
  readonly container: number;
  /** The process. */
  readonly launch: Launch;
}

/** A node spawned a container's process. */
export interface ContainerStarted {
  readonly type: "ContainerStarted";
  /** The container's id. */
  readonly container: number;
  /** The devices that the node chose for an opportunistic container; otherwise empty. */
  readonly gpus: readonly (number)[];
  /** Its ports. */
  readonly ports: readonly (Port)[];
}

/** Containers must end. A lease ends with this event; any other keeps its room until ContainerEnded or NodeLost. */
export interface ContainersStopped {
  readonly type: "ContainersStopped";
  /** Their ids. */
  readonly containers: readonly (number)[];
  /** RELEASED, PREEMPTED, TIME_LIMIT, or FAILED after a health check. */
  readonly reason: EndReason;
  /** More about the cause. */
  readonly message: string;
}

/** A node confirmed a container's end, or no longer holds it. In a job, a run that was released, or that completed and is not a service's, is over. Any other end awaits RetryScheduled, RetryDeclined or GangBroken, unless the job is stopping or the gang is already broken. */
export interface ContainerEnded {
  readonly type: "ContainerEnded";
  /** The container's id. */
  readonly container: number;
  /** Why. */
  readonly reason: EndReason;
  /** The process's status. */
  readonly exitCode: (null | number);
  /** More about the cause. */
  readonly message: string;
  /** False if another run would fail in the same way, as for an image that does not exist. */
  readonly retriable: boolean;
  /** The processor time that its processes used, or null if that was not measured. */
  readonly cpuSeconds: (null | number);
  /** The most memory that they held at once, without cached files, or null if that was not measured. */
  readonly peakMemoryMiB: (null | number);
}

/** An opportunistic container waits for guaranteed room on its node. */
export interface PromotionAsked {
  readonly type: "PromotionAsked";
  /** The container's id. */
  readonly container: number;
}

/** An opportunistic container became guaranteed. */
export interface ContainerPromoted {
  readonly type: "ContainerPromoted";
  /** The container's id. */
  readonly container: number;
  /** Its devices. */
  readonly gpus: readonly (number)[];
}

/** A container is opportunistic, and no longer waits for promotion. */
export interface ContainerDemoted {
  readonly type: "ContainerDemoted";
  /** The container's id. */
  readonly container: number;
}

/** A node took a local grant whose call the log did not accept, and was told to stop it. */
export interface SurplusStopped {
  readonly type: "SurplusStopped";
  /** Its id. */
  readonly application: string;
  /** The id that the proxy gave it. */
  readonly container: number;
  /** Where it was. */
  readonly node: string;
}

/** A node's reports of local grants and of lost containers up to this number are dealt with, and mean nothing when repeated. */
export interface LocalReportsSettled {
  readonly type: "LocalReportsSettled";
  /** Its name. */
  readonly node: string;
  /** The report's number. */
  readonly through: number;
}

/** A job asks again for containers that ended. The open count rises by their number. */
export interface RequestRetried {
  readonly type: "RequestRetried";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** Which ones. */
  readonly indexes: readonly (number)[];
}

/** A job asks again for a whole gang. Each of its requests is open with its full count. */
export interface GangRetried {
  readonly type: "GangRetried";
  /** Its id. */
  readonly application: string;
  /** The gang's first request. */
  readonly request: string;
}

/** Open demand was given up. */
export interface RequestRejected {
  readonly type: "RequestRejected";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** How far the open count falls. */
  readonly count: number;
  /** The kind of cause. */
  readonly reason: RejectionReason;
  /** The cause. */
  readonly message: string;
}

/** The reason that a request waits has changed. It holds until the next, or until nothing is open. */
export interface RequestWaits {
  readonly type: "RequestWaits";
  /** The request and the reason. */
  readonly wait: Wait;
}

/** Only in logs of 0.1.0, which had one reservation at a time: it was replaced. */
export interface RoomReserved {
  readonly type: "RoomReserved";
  /** For whom and where; empty for none. */
  readonly room: readonly (Placement)[];
}

/** Victims were warned, and their room is held. Each grant to the request withdraws one preemption: one on that node, with no victims left if there is such, or else the newest. A fall in demand withdraws the newest. */
export interface PreemptionWarned {
  readonly type: "PreemptionWarned";
  /** Its id. */
  readonly preemption: number;
  /** Who the room is for, and where. */
  readonly room: readonly (Placement)[];
  /** The containers that must go. */
  readonly victims: readonly (number)[];
  /** How long they may stay. */
  readonly warningMs: number;
}

/** A preemption is given up: it was no longer justified when a warning ran out, or the room that it freed was not taken. */
export interface PreemptionLapsed {
  readonly type: "PreemptionLapsed";
  /** Its id. */
  readonly preemption: number;
}

/** The parts of a proposal that can be refused. */
export type ProposalPart = "PLACEMENT" | "PROMOTION" | "PREEMPTION" | "RESERVATION" | "REJECTION";

/** WRONG_NODE: where, a strict preference or the nodes to avoid rule it out. STALE: demand changed or room was freed since the allocator looked. */
export type RefusalReason = "NO_DEMAND" | "NODE_UNAVAILABLE" | "WRONG_NODE" | "NO_ROOM" | "RESERVED" | "CONSTRAINT" | "LIMIT" | "BAD_VICTIM" | "STALE" | "MALFORMED";

/** The committer's no to parts of a proposal. */
export interface Refusal {
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** What was proposed. */
  readonly part: ProposalPart;
  /** For how many containers. */
  readonly count: number;
  /** Why not. */
  readonly reason: RefusalReason;
}

/** A proposal was decided. The events just before are what was accepted of it. */
export interface ProposalAnswered {
  readonly type: "ProposalAnswered";
  /** As in the proposal. */
  readonly allocator: string;
  /** As in the proposal. */
  readonly number: number;
  /** What was not accepted. */
  readonly refusals: readonly (Refusal)[];
}

/** An application must end. Its demand is dropped, its leases end, and its other containers are stopped. */
export interface ApplicationStopped {
  readonly type: "ApplicationStopped";
  /** Its id. */
  readonly application: string;
  /** The person; null if the committer decided. */
  readonly author: (null | string);
  /** How it will end. */
  readonly outcome: Outcome;
  /** Why. */
  readonly message: string;
}

/** Each container of a stopped application is ordered to end at once. */
export interface GraceSkipped {
  readonly type: "GraceSkipped";
  /** Its id. */
  readonly application: string;
  /** The person. */
  readonly author: string;
}

/** An application holds and wants nothing, and leaves a tombstone. */
export interface ApplicationFinished {
  readonly type: "ApplicationFinished";
  /** Its id. */
  readonly application: string;
  /** How it ended. */
  readonly outcome: Outcome;
  /** In a job, the status of the first container that failed for good. */
  readonly exitCode: (null | number);
  /** Why. */
  readonly message: string;
}

/** An id was killed before it was seen, and leaves a tombstone. */
export interface IdBlocked {
  readonly type: "IdBlocked";
  /** The id. */
  readonly application: string;
  /** The person. */
  readonly author: string;
  /** Whether it blocks only the author's own submission. */
  readonly asOwner: boolean;
}

/** The next run of an index or a gang. */
export interface Retry {
  /** The back-off, from the batch's clock. */
  readonly delayMs: number;
  /** How many runs so far count against the request's retries. */
  readonly failures: number;
  /** How many runs in a row have ended quickly. */
  readonly streak: number;
  /** How many runs so far have ended as NODE_LOST. */
  readonly losses: number;
  /** The nodes of the latest runs that failed or were lost, oldest first. The next run takes them last. */
  readonly failedOn: readonly (string)[];
}

/** A job will run the index of an ended container again. RequestRetried follows when that is due. */
export interface RetryScheduled {
  readonly type: "RetryScheduled";
  /** Its id. */
  readonly application: string;
  /** The request's id. It is in no gang. */
  readonly request: string;
  /** The container that ended. */
  readonly container: number;
  /** When, and after which tries. */
  readonly retry: Retry;
}

/** A job will not run the index of an ended container again. The rest of its gang, if it has one, runs on. */
export interface RetryDeclined {
  readonly type: "RetryDeclined";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** The container that ended. */
  readonly container: number;
}

/** A member's end has ended this run of a job's gang. Its other members are stopped as KILLED. */
export interface GangBroken {
  readonly type: "GangBroken";
  /** Its id. */
  readonly application: string;
  /** The gang's first request. */
  readonly request: string;
  /** Which member ended, and how. */
  readonly message: string;
  /** The next run, which also waits for the last member's end; null if there is none. */
  readonly retry: (null | Retry);
}

/** A job will finish as FAILED, once the rest of its work has ended. */
export interface JobFailed {
  readonly type: "JobFailed";
  /** Its id. */
  readonly application: string;
  /** The status of the container that failed for good. */
  readonly exitCode: (null | number);
  /** What failed, or was rejected. */
  readonly message: string;
}

/** What a job's request waited for has happened, so it may ask for containers. */
export interface RequestReleased {
  readonly type: "RequestReleased";
  /** Its id. */
  readonly application: string;
  /** The request's id, or the gang's first. */
  readonly request: string;
  /** Those whose afterEach is met, such as 7,13-14. Null when after and afterAny are met. */
  readonly indexes: (null | string);
}

/** A job gives up indexes that are not running. */
export interface RequestSkipped {
  readonly type: "RequestSkipped";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** Such as 7,13-14. Null for all that it has yet to be granted. */
  readonly indexes: (null | string);
  /** How many it gives up, without any that were backing off before a retry. */
  readonly count: number;
  /** Why. */
  readonly message: string;
}

/** An application that a job waits for. */
export interface Upstream {
  /** Its id. */
  readonly application: string;
  /** How it ended; null while it is open. */
  readonly outcome: (null | Outcome);
}

/** A job that was just opened asks for nothing until JobBegan. A schedule never begins. */
export interface JobDeferred {
  readonly type: "JobDeferred";
  /** Its id. */
  readonly application: string;
  /** What its after and afterAny name. */
  readonly upstream: readonly (Upstream)[];
  /** The wall time of its beginning, or of a schedule's first run. */
  readonly untilAtMs: (null | number);
  /** Of a schedule's owner, with which each run is admitted. */
  readonly groups: readonly (string)[];
}

/** What a job waited for has happened, so its requests may ask for containers. */
export interface JobBegan {
  readonly type: "JobBegan";
  /** Its id. */
  readonly application: string;
}

/** One of a schedule's times has come. If it has a run, the events just before opened that. */
export interface ScheduleFired {
  readonly type: "ScheduleFired";
  /** The schedule's id. */
  readonly application: string;
  /** The time, in milliseconds since 1970. */
  readonly dueAtMs: number;
  /** The run's id; null if the time is skipped. */
  readonly run: (null | string);
  /** Why it is skipped. */
  readonly message: string;
  /** The next time; null if there is none. */
  readonly nextAtMs: (null | number);
}

/** Another preemption needs the room of a withdrawn one's victims. */
export interface Handover {
  /** The withdrawn one. */
  readonly preemption: number;
  /** The one that takes its victims over. */
  readonly heir: number;
}

/** The preemptions that the event before withdrew still had victims. Those that no heir takes over are spared. */
export interface VictimsSettled {
  readonly type: "VictimsSettled";
  /** The victims that stay warned. */
  readonly handovers: readonly (Handover)[];
}

/** A master's requests with nothing open or live left the state, and can be adjusted no more. */
export interface RequestsForgotten {
  readonly type: "RequestsForgotten";
  /** Its id. */
  readonly application: string;
  /** Their ids. */
  readonly requests: readonly (string)[];
}

/** Tokens that this key signs are good from now on. */
export interface ClusterKeyTrusted {
  readonly type: "ClusterKeyTrusted";
  /** The person. */
  readonly author: string;
  /** The public key. */
  readonly key: string;
  /** Every other key is retired this long after the batch's time, if not before. */
  readonly overlapMs: number;
}

/** A node showed a good join token. Only this key speaks for that name now. */
export interface NodeKeyAccepted {
  readonly type: "NodeKeyAccepted";
  /** Its name. */
  readonly node: string;
  /** Its public key. */
  readonly key: string;
  /** The id of the join token. */
  readonly tokenId: string;
  /** At the limit on keys, a forgotten node whose key is dropped. */
  readonly evicts: (null | string);
}

/** A team has topics of its own, and calls there may name this from now on. */
export interface TeamSet {
  readonly type: "TeamSet";
  /** The person. */
  readonly author: string;
  /** With the queues' full paths. */
  readonly team: TeamSpec;
  /** The Kafka cluster's id and that of the team's requests topic. */
  readonly bus: string;
  /** The offset at which reading starts, unless the team has that topic already. */
  readonly from: number;
}

/** A team's topics are no longer read or written. Its applications stay. */
export interface TeamRemoved {
  readonly type: "TeamRemoved";
  /** The person. */
  readonly author: string;
  /** The team's. */
  readonly name: string;
}

/** A gateway saw a sign-in, a new token, an export or a refusal. It changes no state. */
export interface AccessRecorded {
  readonly type: "AccessRecorded";
  /** What happened. */
  readonly access: Access;
}

/** A node's key is refused for good. The events just after take the node off the list. */
export interface NodeRevoked {
  readonly type: "NodeRevoked";
  /** Its name. */
  readonly node: string;
  /** The person. */
  readonly author: string;
  /** Its public key; null for an agent of release 0.1.0. */
  readonly key: (null | string);
}

/** An admin call was decided, and leaves a tombstone, so that a repeat gets the same answer and does nothing. The events just before are its effect. */
export interface AdminCallAnswered {
  readonly type: "AdminCallAnswered";
  /** Of the call. */
  readonly id: string;
  /** Why it was refused; null if it was accepted. */
  readonly reason: (null | CallRefusal);
  /** More about a refusal. */
  readonly message: string;
}

/** Old tombstones of applications, admin calls and nodes left the state. Their ids are free. */
export interface TombstonesForgotten {
  readonly type: "TombstonesForgotten";
  /** Those that were made up to this moment on the cluster's clock. */
  readonly throughMs: number;
}

/** An application has another priority, or has moved to another queue while it had no containers. */
export interface ApplicationUpdated {
  readonly type: "ApplicationUpdated";
  /** Its id. */
  readonly application: string;
  /** Who asked for it. */
  readonly author: string;
  /** The path of its queue from now on. */
  readonly queue: string;
  /** From now on. */
  readonly priority: number;
}

/** A job asks for no more containers, or asks again. Those that it has run on. */
export interface JobHeld {
  readonly type: "JobHeld";
  /** Its id. */
  readonly application: string;
  /** Who asked for it. */
  readonly author: string;
  /** False when it is released. */
  readonly held: boolean;
}

/** A job's request has these values from now on. The time limit holds for its running containers too. */
export interface RequestUpdated {
  readonly type: "RequestUpdated";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** Who asked for it. */
  readonly author: string;
  /** Within the application. */
  readonly priority: number;
  /** Null for no bound. */
  readonly maxRunning: (null | number);
  /** Null for none. */
  readonly timeLimitMs: (null | number);
  /** Null if it stays. The indexes from here on have been dropped, and new ones below it are wanted unless a roll is under way. */
  readonly count: (null | number);
  /** The change of the count. */
  readonly grownBy: number;
}

/** A job gives up indexes, and stops the containers that have them. They do not run again. */
export interface IndexesDropped {
  readonly type: "IndexesDropped";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** Such as 7,13-14. */
  readonly indexes: string;
  /** How many of them it had yet to be granted, without any that were backing off before a retry. */
  readonly count: number;
  /** Of the containers: KILLED or RELEASED. */
  readonly reason: EndReason;
  /** Why. */
  readonly message: string;
}

/** A request becomes the current version of a service. It asks for nothing until ReplacementAsked. */
export interface RollStarted {
  readonly type: "RollStarted";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** The service's id in the job file. */
  readonly service: string;
  /** Who asked for it. */
  readonly author: string;
}

/** A service asks for a new copy of an index, to start beside the old one. In a roll, that is the copy on trial. A superseded version takes back an index that it had given up. */
export interface ReplacementAsked {
  readonly type: "ReplacementAsked";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** The copy's. */
  readonly index: number;
  /** The container that it replaces on a draining node, whose end is then final. Null in a roll. */
  readonly moving: (null | number);
}

/** The copy that was on trial in a roll has proved itself. The events just before dropped its index from other versions. */
export interface CopyReplaced {
  readonly type: "CopyReplaced";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** The copy's. */
  readonly index: number;
}

/** A copy stays, because its node was undrained before a replacement was granted. */
export interface MoveAbandoned {
  readonly type: "MoveAbandoned";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** The copy. */
  readonly container: number;
  /** 1, or 0 if the replacement was backing off before a retry. */
  readonly count: number;
}

/** A service's current version has every index, or has proved bad and takes no more. */
export interface RollEnded {
  readonly type: "RollEnded";
  /** Its id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** Why it stopped; null if it is complete. */
  readonly failure: (null | string);
}

/** From now on this image means this digest, for all containers of the application. */
export interface ImagePinned {
  readonly type: "ImagePinned";
  /** The application's id. */
  readonly application: string;
  /** As its launches name it. */
  readonly image: string;
  /** What the registry told the first node that asked. */
  readonly digest: string;
}

/** A container's node is pulling its image. Its time limit does not run until it starts. */
export interface ContainerPulling {
  readonly type: "ContainerPulling";
  /** The container's id. */
  readonly container: number;
}

/** A container has passed its health check for the first time. */
export interface ContainerHealthy {
  readonly type: "ContainerHealthy";
  /** The container's id. */
  readonly container: number;
}

/** A container gets the signal that its launch names, because its end is near. */
export interface ContainerSignalled {
  readonly type: "ContainerSignalled";
  /** The container's id. */
  readonly container: number;
  /** PREEMPTED or TIME_LIMIT. */
  readonly reason: EndReason;
}

/** A request's reservation was made, moved or given up. Each grant uses up one of its spots, on that node or else the last, and a gang's grant all. It also ends when nothing is open, or one of its nodes is lost. */
export interface ReservationChanged {
  readonly type: "ReservationChanged";
  /** For whom and where. */
  readonly reservation: Reservation;
}

/** A call in Confluent's framing waits, unread, until the schema registry has said what its schema is. */
export interface CallHeld {
  readonly type: "CallHeld";
  /** In the registry. */
  readonly schemaId: number;
  /** On whose topic it came. */
  readonly team: (null | string);
  /** The value's SHA-256, by which its repeats are known. */
  readonly digest: string;
  /** Where it stood in requests. */
  readonly partition: number;
  /** Where it stood in requests. */
  readonly offset: number;
  /** The message's key, which should be the application's id. */
  readonly key: (null | string);
  /** When the broker got it, in milliseconds since 1970. */
  readonly appendedAtMs: number;
  /** The message's value, in base64. */
  readonly value: string;
}

/** A held call waits no longer. The events of its decision follow in the same batch. */
export interface CallReleased {
  readonly type: "CallReleased";
  /** As in CallHeld. */
  readonly schemaId: number;
  /** As in CallHeld. */
  readonly team: (null | string);
  /** As in CallHeld. */
  readonly digest: string;
}

/** One of the applications that have had an id. */
export interface RedactedLife {
  /** The id. */
  readonly application: string;
  /** Its user. */
  readonly user: string;
  /** When it was opened. */
  readonly openedAtMs: number;
}

/** An operator erased the commands, variables, addresses and messages of every application that has had this id. They have all ended. */
export interface ApplicationRedacted {
  readonly type: "ApplicationRedacted";
  /** The id. */
  readonly application: string;
  /** The person. */
  readonly author: string;
  /** Of a schedule: its runs, which are erased with it. Many are spread over several events. */
  readonly runs: readonly (string)[];
  /** No earlier batch or snapshot of the store had anything of them. */
  readonly fromRevision: number;
  /** Those whose logs and outputs gateways and nodes are to remove. Many are spread over several events. */
  readonly lives: readonly (RedactedLife)[];
}

/** An earlier batch gets new bytes. It keeps its hash, so the chain holds. It changes no state. */
export interface BatchRedacted {
  readonly type: "BatchRedacted";
  /** The batch's. */
  readonly revision: number;
  /** Which of its events are changed, from 0. */
  readonly positions: readonly (number)[];
  /** Of the new bytes. */
  readonly digest: Uint8Array;
}

/** One record of the log, in the store and on the events topic. Its hash is the SHA-256 of its single-object encoding. */
export interface Batch {
  /** Its place in the log, from 1. */
  readonly revision: number;
  /** Rises with each new leader. */
  readonly epoch: number;
  /** The leader's wall clock, in milliseconds since 1970. It can jump. */
  readonly timeMs: number;
  /** The cluster's clock, on which all timers run: the time that has elapsed under a leader. It never goes back. */
  readonly clockMs: number;
  /** Every topic had acknowledged the output of the batches up to this revision. */
  readonly published: number;
  /** The hash of the batch before; zeros in the first. */
  readonly previousHash: Uint8Array;
  /** The input positions that moved. */
  readonly offsets: readonly (InputOffset)[];
  /** 2: every decision is an event. 1: retries, forgetting and the fate of a withdrawn preemption's victims are implied by fixed rules. */
  readonly format: number;
  /** What was decided, in order. This field stays the last. */
  readonly events: readonly ((EpochStarted | InputsAdopted | GenerationStarted | QueuesApplied | TokensRevoked | AlgorithmsOffered | QueueLimitSet | ExpiryPaused | ExpiryResumed | NodeJoined | NodeChanged | NodeSilent | NodeHeard | LostContainerReported | NodeLost | NodeForgotten | NodeDrained | DrainExpired | NodeUndrained | NodeSetAside | NodeReinstated | ApplicationOpened | AttemptStarted | CallAccepted | CallRefused | NoticesAcknowledged | RequestsAdded | RequestAdjusted | AvoidanceChanged | ContainersGranted | GangFormed | ContainerLaunched | ContainerStarted | ContainersStopped | ContainerEnded | PromotionAsked | ContainerPromoted | ContainerDemoted | SurplusStopped | LocalReportsSettled | RequestRetried | GangRetried | RequestRejected | RequestWaits | RoomReserved | PreemptionWarned | PreemptionLapsed | ProposalAnswered | ApplicationStopped | GraceSkipped | ApplicationFinished | IdBlocked | RetryScheduled | RetryDeclined | GangBroken | JobFailed | RequestReleased | RequestSkipped | JobDeferred | JobBegan | ScheduleFired | VictimsSettled | RequestsForgotten | ClusterKeyTrusted | NodeKeyAccepted | TeamSet | TeamRemoved | AccessRecorded | NodeRevoked | AdminCallAnswered | TombstonesForgotten | ApplicationUpdated | JobHeld | RequestUpdated | IndexesDropped | RollStarted | ReplacementAsked | CopyReplaced | MoveAbandoned | RollEnded | ImagePinned | ContainerPulling | ContainerHealthy | ContainerSignalled | ReservationChanged | CallHeld | CallReleased | ApplicationRedacted | BatchRedacted))[];
}

/** What a node offers to containers with an image. */
export interface ImageSupport {
  /** What keeps it from running any, such as runc. Empty if it can. */
  readonly lacks: string;
  /** Whether it has a CDI file for its GPUs. */
  readonly gpus: boolean;
  /** These folders, and those below them, may be mounted. */
  readonly mountFolders: readonly (string)[];
}

/** A node's place, size and attributes. */
export interface NodeSpec {
  /** Its rack. */
  readonly rack: string;
  /** The address at which other machines reach its containers. */
  readonly host: string;
  /** Where its agent serves logs. */
  readonly url: (null | string);
  /** What it offers. GPUs are whole devices. */
  readonly capacity: Resources;
  /** For where expressions. */
  readonly attributes: readonly (Attribute)[];
  /** Which containers with an image it can run. */
  readonly images: ImageSupport;
  /** Whether its agent knows no gateway, and so cannot get uploads. */
  readonly lacksGateway: boolean;
  /** It takes only the requests of this pool. */
  readonly pool: string;
}

/** What the node is. Reported at each start of the agent. */
export interface Described {
  readonly type: "Described";
  /** The description. */
  readonly spec: NodeSpec;
  /** Of Heddle, in its agent. */
  readonly version: string;
}

/** A container's process was spawned. */
export interface ProcessStarted {
  readonly type: "ProcessStarted";
  /** The container's id. */
  readonly container: number;
  /** Its devices. The node chooses them for an opportunistic container. */
  readonly gpus: readonly (number)[];
  /** The ports chosen for it. */
  readonly ports: readonly (Port)[];
}

/** Nothing of a container runs any more, or will. */
export interface ProcessEnded {
  readonly type: "ProcessEnded";
  /** The container's id. */
  readonly container: number;
  /** KILLED if a stop order ended it: the committer knows why it gave the order. */
  readonly reason: EndReason;
  /** The process's status, 128 + n for signal n. */
  readonly exitCode: (null | number);
  /** More about the cause. */
  readonly message: string;
  /** False if another run would fail in the same way, as for an image that does not exist. */
  readonly retriable: boolean;
  /** The processor time that its processes used, or null if that was not measured. */
  readonly cpuSeconds: (null | number);
  /** The most memory that they held at once, without cached files, or null if that was not measured. */
  readonly peakMemoryMiB: (null | number);
}

/** The node took a container from a master proxy. The report stays unacknowledged until the log has the call that granted it. */
export interface LocalStartTaken {
  readonly type: "LocalStartTaken";
  /** The container's id. */
  readonly container: number;
  /** Its application. */
  readonly application: string;
  /** Of the call. */
  readonly attempt: number;
  /** Of the call. */
  readonly sequence: number;
}

/** The result of the node's health check has changed. */
export interface HealthChanged {
  readonly type: "HealthChanged";
  /** What the check said, or null if it passes. */
  readonly problem: (null | string);
}

/** The registry has named the digest of a container's image. The container waits for the answer in NodeOrders.images. */
export interface TagResolved {
  readonly type: "TagResolved";
  /** The container's id. */
  readonly container: number;
  /** sha256: and 64 hexadecimal digits. */
  readonly digest: string;
}

/** A container waits for its image, which the node does not have yet. */
export interface PullStarted {
  readonly type: "PullStarted";
  /** The container's id. */
  readonly container: number;
}

/** A container has passed its health check for the first time, or has failed it for good. */
export interface ProcessChecked {
  readonly type: "ProcessChecked";
  /** The container's id. */
  readonly container: number;
  /** How it failed, or null if it passed. */
  readonly problem: (null | string);
}

/** An end that the node's previous incarnation could not report, because it was declared lost. */
export interface LostProcessEnded {
  readonly type: "LostProcessEnded";
  /** The container's application. */
  readonly application: string;
  /** The container's id. */
  readonly container: number;
  /** KILLED if the agent ended it on learning of the loss. */
  readonly reason: EndReason;
  /** The process's status. */
  readonly exitCode: (null | number);
}

/** What a node's agent writes to the heartbeats topic, at intervals and at once on a change. The key is the node's name. */
export interface Heartbeat {
  /** The node's name. */
  readonly node: string;
  /** Random, and kept across restarts of the agent. Orders and reports are numbered from 1 in each incarnation. */
  readonly incarnation: number;
  /** The number of the last order applied. */
  readonly applied: number;
  /** Asks for the orders after applied at once: the agent has just started, or saw a gap. */
  readonly missedOrders: boolean;
  /** The reports are numbered acknowledged + 1, acknowledged + 2 and so on. */
  readonly acknowledged: number;
  /** The changes that are not yet acknowledged, in order. An incarnation's first is Described. */
  readonly reports: readonly ((Described | ProcessStarted | ProcessEnded | LocalStartTaken | HealthChanged | TagResolved | PullStarted | ProcessChecked | LostProcessEnded))[];
  /** Of the containers that numbered orders started and that have not ended. Null when the reports above are not all of them. */
  readonly digest: (null | number);
  /** The ids behind the digest, when the committer has asked for them. */
  readonly held: (null | readonly (number)[]);
  /** The length of the queue of opportunistic containers. */
  readonly waiting: number;
}

/** What the committer sends to itself through each partition of heartbeats and requests. Silence counts only while markers come back. Other readers skip it. */
export interface Marker {
  /** The sender's epoch. */
  readonly epoch: number;
  /** Rises with each set of markers. */
  readonly round: number;
}

/** Nodes for containers of one request. */
export interface Placement {
  /** The application's id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** One per container. */
  readonly nodes: readonly (string)[];
  /** The devices of each container; empty if the request needs none. */
  readonly gpus: readonly (readonly (number)[])[];
  /** Whether the allocator has seen the reservations on these nodes, and found that they do not bar these containers. */
  readonly overtakes: boolean;
}

/** An opportunistic container that becomes guaranteed. */
export interface Promotion {
  /** The container's id. */
  readonly container: number;
  /** Its devices. */
  readonly gpus: readonly (number)[];
}

/** Victims, with the room that is held for one container or one gang. */
export interface Preemption {
  /** Where the waiting containers will go. */
  readonly room: readonly (Placement)[];
  /** Containers to warn and then end. Empty if those already warned free enough. */
  readonly victims: readonly (number)[];
}

/** Room that is kept for a request or a gang as it comes free. */
export interface Reservation {
  /** The application's id. */
  readonly application: string;
  /** The id of the request, or of the gang's first. */
  readonly request: string;
  /** For some of the open containers, or for the whole gang. Empty gives the reservation up. */
  readonly room: readonly (Placement)[];
  /** How long it may keep others out while work of unknown end is in its way. */
  readonly patienceMs: number;
}

/** What an algorithm could not place. */
export interface Rejection {
  /** The application's id. */
  readonly application: string;
  /** The request's id. A gang is rejected whole. */
  readonly request: string;
  /** The open count that the allocator saw, all of which is given up. */
  readonly open: number;
  /** The kind of cause. */
  readonly reason: RejectionReason;
  /** The cause, for people. */
  readonly message: string;
}

/** Why a request waits. */
export interface Wait {
  /** The application's id. */
  readonly application: string;
  /** The request's id. */
  readonly request: string;
  /** NEVER_FITS, NO_ROOM, CONSTRAINT, LOCALITY, LIMIT, RESERVED, PREEMPTING or ALGORITHM. Readers must allow for others. */
  readonly cause: string;
  /** The cause, for people. */
  readonly message: string;
}

/** What an allocator writes to the proposals topic. The committer takes the parts in the order of these fields, and answers with a ProposalAnswered event. */
export interface Proposal {
  /** New for each start of an allocator. */
  readonly allocator: string;
  /** Rises with each of its proposals. A repeat is ignored. */
  readonly number: number;
  /** The last batch that the allocator had seen. */
  readonly revision: number;
  /** Each container stands alone, except that the adjacent placements of a gang stand or fall together. */
  readonly placements: readonly (Placement)[];
  /** Containers whose node now has guaranteed room for them. */
  readonly promotions: readonly (Promotion)[];
  /** Each stands or falls whole. */
  readonly preemptions: readonly (Preemption)[];
  /** Ignored. Allocators of 0.1.0 kept one reservation here. */
  readonly reservation: (null | readonly (Placement)[]);
  /** Reservations that have changed. Each replaces that of its request. */
  readonly reservations: readonly (Reservation)[];
  /** Demand to give up. */
  readonly rejections: readonly (Rejection)[];
  /** Reasons for waiting that have changed. */
  readonly waits: readonly (Wait)[];
  /** Plug-ins that this allocator has and the log does not yet know. */
  readonly algorithms: readonly (string)[];
}

/** A LEASED container has no process. A STARTING one has been ordered, and may wait in its node's queue. */
export type Phase = "LEASED" | "STARTING" | "RUNNING" | "STOPPING";

/** A port that a node chose. */
export interface Port {
  /** As in the launch. */
  readonly name: string;
  /** The number. */
  readonly port: number;
}

/** A live container. */
export interface HeldContainer {
  /** The container's id. */
  readonly id: number;
  /** The request that it was granted for. */
  readonly request: string;
  /** That request's role. */
  readonly role: string;
  /** Its place in the request, from 0. */
  readonly index: number;
  /** Where it is. */
  readonly node: string;
  /** Its devices on that node. */
  readonly gpus: readonly (number)[];
  /** False for a guaranteed container. */
  readonly opportunistic: boolean;
  /** How far it has come. */
  readonly phase: Phase;
  /** Its ports, once it runs. */
  readonly ports: readonly (Port)[];
}

/** Demand that is not yet granted. */
export interface OpenRequest {
  /** The request's id. */
  readonly id: string;
  /** Its role. */
  readonly role: string;
  /** How many containers it still wants. */
  readonly open: number;
}

/** One page of the answer to Register. The pages of one answer have the same asOf. */
export interface Registered {
  readonly type: "Registered";
  /** Of the call. */
  readonly nonce: string;
  /** To be named in later calls. */
  readonly attempt: number;
  /** For the next Allocate. */
  readonly nextSequence: number;
  /** The last notice that any attempt acknowledged. Those after it are sent again. */
  readonly acknowledged: number;
  /** The lists already reflect the notices up to this number. */
  readonly asOf: number;
  /** From 1 to pages. */
  readonly page: number;
  /** How many pages the answer has. */
  readonly pages: number;
  /** The live containers. */
  readonly containers: readonly (HeldContainer)[];
  /** The requests that still want containers. */
  readonly requests: readonly (OpenRequest)[];
}

/** A Submit, an Allocate or an admin call is in the log. */
export interface Accepted {
  readonly type: "Accepted";
  /** Of a Submit; otherwise empty. */
  readonly nonce: string;
  /** Of the call; 1 for a Submit, 0 for an admin call. */
  readonly attempt: number;
  /** Of an Allocate; otherwise 0. */
  readonly sequence: number;
  /** Whether this Submit had been accepted before, so that nothing new runs. */
  readonly repeat: boolean;
}

/** FENCED: a later attempt has registered. OUT_OF_SEQUENCE: an earlier Allocate is missing. TOO_OLD: sentAtMs is outside the window in which repeats are recognized. */
export type CallRefusal = "INVALID" | "TOO_LARGE" | "FORBIDDEN" | "BAD_QUEUE" | "ID_TAKEN" | "TOO_OLD" | "UNKNOWN_APPLICATION" | "UNKNOWN_NODE" | "FENCED" | "OUT_OF_SEQUENCE";

/** A call changed nothing. */
export interface Refused {
  readonly type: "Refused";
  /** Of a Register or Submit; otherwise empty. */
  readonly nonce: string;
  /** That the call named; otherwise 0. */
  readonly attempt: number;
  /** Of an Allocate; otherwise 0. */
  readonly sequence: number;
  /** The kind of cause. */
  readonly reason: CallRefusal;
  /** The cause, for people. */
  readonly message: string;
  /** With OUT_OF_SEQUENCE, the number to resend from. */
  readonly expectedSequence: (null | number);
}

/** How an application ended. */
export type Outcome = "SUCCEEDED" | "FAILED" | "KILLED";

/** Answers Finish, and any call for an application that is ending or has ended. */
export interface Closed {
  readonly type: "Closed";
  /** How it ended. */
  readonly outcome: Outcome;
  /** Why, for people. */
  readonly message: string;
}

/** One container, as granted. */
export interface Grant {
  /** The container's id. */
  readonly id: number;
  /** Its place in the request, from 0. A job's retry keeps it. */
  readonly index: number;
  /** Where it is. */
  readonly node: string;
  /** Its devices, numbered from 0 on that node. An opportunistic container gets them when it starts. */
  readonly gpus: readonly (number)[];
}

/** New containers of one request. */
export interface Granted {
  readonly type: "Granted";
  /** The request's id. */
  readonly request: string;
  /** Its role. */
  readonly role: string;
  /** False for guaranteed containers. */
  readonly opportunistic: boolean;
  /** One entry each. */
  readonly containers: readonly (Grant)[];
  /** The constraints that the soft algorithm broke for these containers. */
  readonly broke: readonly (string)[];
}

/** A container's process runs. */
export interface Started {
  readonly type: "Started";
  /** The container's id. */
  readonly container: number;
  /** The address of its node. */
  readonly host: string;
  /** Its ports. */
  readonly ports: readonly (Port)[];
}

/** DISPLACED: a guaranteed container needed its room. SHED: its node's queue was full, or the node lacked what it takes to start a process. */
export type EndReason = "COMPLETED" | "FAILED" | "RELEASED" | "KILLED" | "PREEMPTED" | "DISPLACED" | "SHED" | "DRAINED" | "NODE_LOST" | "OUT_OF_MEMORY" | "TIME_LIMIT";

/** A container is gone and its room is free. */
export interface Ended {
  readonly type: "Ended";
  /** The container's id. */
  readonly container: number;
  /** The request that it was granted for. */
  readonly request: string;
  /** That request's role. */
  readonly role: string;
  /** Its place in the request. */
  readonly index: number;
  /** Why it ended. */
  readonly reason: EndReason;
  /** The process's status, 128 + n for signal n; null if there was none. */
  readonly exitCode: (null | number);
  /** More about the cause, for people; often empty. */
  readonly message: string;
}

/** The effect of a cancel or a negative adjustment. If removed is less than was asked, grants came first. */
export interface Reduced {
  readonly type: "Reduced";
  /** The request's id. */
  readonly request: string;
  /** How far the open count fell. */
  readonly removed: number;
  /** The open count now. */
  readonly open: number;
  /** The request's live containers, which the master still holds. */
  readonly held: number;
}

/** PLACE: no node fits. SCHEDULE: a node fits, but a limit or repeated conflicts stopped the allocation. */
export type RejectionReason = "COULD_NOT_PLACE_ON_NODE" | "COULD_NOT_SCHEDULE_ON_NODE";

/** Part of a request was given up. What was granted stays. */
export interface Rejected {
  readonly type: "Rejected";
  /** The request's id. */
  readonly request: string;
  /** How many containers will not come. */
  readonly count: number;
  /** The kind of cause. */
  readonly reason: RejectionReason;
  /** The cause, for people. */
  readonly message: string;
}

/** Containers will be preempted. */
export interface Warned {
  readonly type: "Warned";
  /** Their ids. */
  readonly containers: readonly (number)[];
  /** The time left when the warning was logged. */
  readonly inMs: number;
  /** Who the room is for. */
  readonly message: string;
}

/** A preemption warning is withdrawn. */
export interface Spared {
  readonly type: "Spared";
  /** The containers that may stay. */
  readonly containers: readonly (number)[];
}

/** A container was promoted or demoted. Its process runs on. */
export interface ExecutionChanged {
  readonly type: "ExecutionChanged";
  /** The container's id. */
  readonly container: number;
  /** What it is now. */
  readonly opportunistic: boolean;
}

/** The application has ended and holds nothing. This is its last notice. */
export interface Finished {
  readonly type: "Finished";
  /** How it ended. */
  readonly outcome: Outcome;
  /** In a job, the status of the first container that failed for good. */
  readonly exitCode: (null | number);
  /** Why, for people. */
  readonly message: string;
}

/** A fact about a node. */
export interface Attribute {
  /** Such as zone or gpu.model. */
  readonly name: string;
  /** Numbers and booleans are written as text. */
  readonly value: string;
}

/** A node that takes local grants. */
export interface PolicyNode {
  /** The node's name. */
  readonly name: string;
  /** To be named in start orders. */
  readonly incarnation: number;
  /** Its rack. */
  readonly rack: string;
  /** For where expressions. */
  readonly attributes: readonly (Attribute)[];
  /** Its CPU. */
  readonly cpuMilli: number;
  /** Its memory. */
  readonly memoryMiB: number;
  /** Its GPUs. */
  readonly gpuMilli: number;
  /** What runs or waits there, as a dominant share of the node. Above 1, containers wait. */
  readonly load: number;
  /** The length of its queue. */
  readonly waiting: number;
}

/** What the committer lets a local scheduler grant. */
export interface Policy {
  /** The least loaded nodes, least loaded first. A node's size bounds the containers granted on it. */
  readonly nodes: readonly (PolicyNode)[];
  /** The most containers in one node's queue. */
  readonly queueLimit: number;
  /** A proxy grants nothing to an application that holds this many opportunistic containers. */
  readonly cap: number;
  /** How many this application holds. */
  readonly held: number;
  /** Those of the nodes that the application avoids. */
  readonly avoided: readonly (string)[];
  /** The longest time limit that the application's queue takes. */
  readonly maxTimeLimitMs: (null | number);
  /** The longest grace in the application's queue. A proxy cuts a longer one to this. */
  readonly maxKillGraceMs: number;
  /** The last Allocate that the policy reflects. */
  readonly sequence: number;
  /** After this long without a newer one, the policy is stale. */
  readonly validForMs: number;
}

/** What the committer writes to the replies topic. The key is the application id. A reply can arrive more than once. This file needs no other. */
export interface Reply {
  /** The application's id, or the id of an admin call. */
  readonly application: string;
  /** Outcomes of calls. They have no number: to get one again, repeat the call. */
  readonly answers: readonly ((Registered | Accepted | Refused | Closed))[];
  /** The notices are numbered after + 1, after + 2 and so on. Without notices it is the latest number, so that a lost tail shows; 0 if the application is unknown. */
  readonly after: number;
  /** What happened, in order. A master can have them again until it acknowledges them. */
  readonly notices: readonly ((Granted | Started | Ended | Reduced | Rejected | Warned | Spared | ExecutionChanged | Finished))[];
  /** Only in replies to calls that a master proxy forwarded. */
  readonly policy: (null | Policy);
}

/** SKIP leaves that time out. ALLOW starts another run. */
export type Overlap = "SKIP" | "ALLOW";

/** What holds for a whole application. */
export interface ApplicationSettings {
  /** For people. Empty means the id. */
  readonly name: string;
  /** A leaf queue's full path, or its name if that is unique. */
  readonly queue: string;
  /** Higher goes first inside the queue. */
  readonly priority: number;
  /** For constraints in the app-tag namespace. */
  readonly tags: readonly (string)[];
  /** In a job: it begins once these applications have succeeded, and fails if one does not. */
  readonly after: readonly (string)[];
  /** In a job: it begins once these applications have ended in any way. */
  readonly afterAny: readonly (string)[];
  /** In a job: it does not begin before this time, in milliseconds since 1970. */
  readonly beginAtMs: number;
  /** In a job: a cron expression, or empty. The job then runs nothing itself, and submits a copy of its requests at each time, until it is killed. */
  readonly schedule: string;
  /** Of the schedule, as an IANA name such as Europe/Berlin. */
  readonly timeZone: string;
  /** What the schedule does at a time when its last run has not ended. */
  readonly overlap: Overlap;
  /** The job that this one runs again, if any, for people. */
  readonly rerunOf: string;
  /** The schedule that submitted this job, if any. Only the committer sets it. */
  readonly runOf: string;
}

/** Opens an application, or starts a new attempt that fences the one before. Answered by Registered. */
export interface Register {
  readonly type: "Register";
  /** Random, and new for each start of the master. A repeat with the same nonce gets the same attempt. */
  readonly nonce: string;
  /** When the call was first sent, in milliseconds since 1970. A repeat keeps it. */
  readonly sentAtMs: number;
  /** Read when the application is opened. A later attempt does not change them. */
  readonly settings: ApplicationSettings;
  /** The application ends after this much silence from its master. */
  readonly timeoutMs: number;
}

/** An application that has ended. */
export interface EndedUpstream {
  /** Its id. */
  readonly application: string;
  /** False if it failed or was killed. */
  readonly succeeded: boolean;
}

/** An amount of one resource. */
export interface Quantity {
  /** The resource. */
  readonly name: string;
  /** How much of it. */
  readonly amount: number;
}

/** An amount of each resource. */
export interface Resources {
  /** Thousandths of a core. */
  readonly cpuMilli: number;
  /** Units of 1,048,576 bytes. */
  readonly memoryMiB: number;
  /** Thousandths of a GPU: below 1000 a part of one device, otherwise whole devices. */
  readonly gpuMilli: number;
  /** Other countable resources, such as licences. */
  readonly named: readonly (Quantity)[];
}

/** ANY goes anywhere after a second delay. RACK stops at the racks. NEVER allows only the named nodes and named racks. */
export type Relax = "ANY" | "RACK" | "NEVER";

/** Named places, and how far to move away from them. */
export interface Preference {
  /** Tried at once. */
  readonly nodes: readonly (string)[];
  /** Tried after one delay, with the racks of the named nodes. */
  readonly racks: readonly (string)[];
  /** The last step. */
  readonly relax: Relax;
}

/** An opportunistic container queues on its node and uses only room that guaranteed ones leave. */
export type Execution = "GUARANTEED" | "OPPORTUNISTIC";

/** One environment variable. */
export interface Variable {
  /** Its name. */
  readonly name: string;
  /** Its value. */
  readonly value: string;
}

/** A variable whose value never leaves the node. */
export interface SecretVariable {
  /** The variable's name. */
  readonly name: string;
  /** The secret's name. */
  readonly secret: string;
}

/** A file or archive to fetch. */
export interface Artifact {
  /** An http or https address. */
  readonly url: string;
  /** The content's SHA-256, in hexadecimal. */
  readonly sha256: string;
}

/** A terminal's type and first size. */
export interface Terminal {
  /** The value of TERM. */
  readonly term: string;
  /** Its height. */
  readonly rows: number;
  /** Its width. */
  readonly columns: number;
}

/** A folder of the node, bound into a container's image. */
export interface Mount {
  /** Its absolute path on the node. */
  readonly source: string;
  /** Its absolute path in the container. */
  readonly target: string;
  /** Whether writing is refused. */
  readonly readOnly: boolean;
}

/** What the node asks of a running container, again and again: either a port or a command. */
export interface HealthCheck {
  /** One of the launch's ports. It passes if it answers an HTTP GET with a status below 400. */
  readonly port: (null | string);
  /** Of that GET. */
  readonly path: string;
  /** Run in the container. It passes with status 0. */
  readonly command: readonly (string)[];
  /** The time between two checks. */
  readonly everyMs: number;
  /** A check that takes longer fails. */
  readonly timeoutMs: number;
  /** So many in a row end a container that has passed before. */
  readonly failures: number;
  /** How long a container may take to pass for the first time; null means 30 times everyMs. */
  readonly startupMs: (null | number);
}

/** A signal's name, without SIG. */
export type SignalName = "USR1" | "USR2" | "HUP" | "INT" | "TERM" | "URG";

/** A signal for a container's processes, sent when its preemption warning begins. */
export interface WarningSignal {
  /** Which one. */
  readonly name: SignalName;
  /** It is also sent this long before the time limit. */
  readonly beforeLimitMs: (null | number);
}

/** A process to run in a container. All of it is kept in the log. */
export interface Launch {
  /** The program and its arguments. No shell reads them. Empty means the image's own. */
  readonly command: readonly (string)[];
  /** An absolute path; null means a private, empty work folder. */
  readonly cwd: (null | string);
  /** Whether a node that lacks cwd uses the work folder instead of failing the container. */
  readonly cwdOptional: boolean;
  /** Environment variables. */
  readonly env: readonly (Variable)[];
  /** Variables that the node fills from the user's secrets. */
  readonly secrets: readonly (SecretVariable)[];
  /** Fetched once per node, checked, and unpacked into the work folder. */
  readonly artifacts: readonly (Artifact)[];
  /** The SHA-256 of each tar archive that the user has sent to a gateway. They are unpacked into the work folder. */
  readonly upload: readonly (string)[];
  /** Patterns of the files to keep when it ends, from the folder where it ran. */
  readonly outputs: readonly (string)[];
  /** Names for free ports. The port named rpc is given as HEDDLE_PORT_RPC. */
  readonly ports: readonly (string)[];
  /** Whether a reader is coming that wants every byte. The process then waits for it as on a pipe, for a minute if it does not connect. */
  readonly outputAwaited: boolean;
  /** Whether a writer is coming for its standard input, through a gateway. Otherwise that is empty. */
  readonly stdin: boolean;
  /** Runs the command in a terminal, whose keys are its input and whose screen is its standard output. */
  readonly terminal: (null | Terminal);
  /** The time between SIGTERM and SIGKILL. */
  readonly killGraceMs: number;
  /** An OCI image to run in, such as ghcr.io/team/train:1.4. With null the process sees the node's own files. */
  readonly image: (null | string);
  /** With an image: the node's folders that it sees. */
  readonly mounts: readonly (Mount)[];
  /** A container that fails this check is ended as FAILED. */
  readonly health: (null | HealthCheck);
  /** Lets a container save its work before the cluster ends it. */
  readonly signal: (null | WarningSignal);
}

/** With PAUSE, a run that is repeated elsewhere never overlaps the lost one. */
export type OnCutOff = "PAUSE" | "RUN";

/** RETRY uses up no retry. FAIL fails the job, whatever its retries. */
export type OnNodeLost = "RETRY" | "FAIL";

/** A number of identical containers, with every place where they may run. */
export interface Request {
  /** Unique in the application. */
  readonly id: string;
  /** What the containers are for; null means the id. Always one of their tags. */
  readonly role: (null | string);
  /** How many containers. */
  readonly count: number;
  /** Of one container. */
  readonly size: Resources;
  /** Higher goes first inside the application. */
  readonly priority: number;
  /** What constraints count these containers as, besides their role. */
  readonly tags: readonly (string)[];
  /** A node expression, as users type it: ssd && zone=a. */
  readonly where: (null | string);
  /** A placement expression, as users type it: NOTIN,NODE,all/storm. */
  readonly constraint: (null | string);
  /** The most containers of this request on one node. */
  readonly maxPerNode: (null | number);
  /** The most containers of this request in one rack. */
  readonly maxPerRack: (null | number);
  /** Where the containers should run. */
  readonly prefer: (null | Preference);
  /** patient, strict, soft, or the name of an allocator's plug-in. */
  readonly algorithm: string;
  /** Requests in one call with the same gang name are granted together or not at all. */
  readonly gang: (null | string);
  /** Whether the containers own their room. */
  readonly execution: Execution;
  /** What starts on grant. With null the container is a lease until the master launches it. */
  readonly launch: (null | Launch);
  /** In a job: requests of the same call whose containers must all have completed. If they end otherwise, this one is skipped. */
  readonly after: readonly (string)[];
  /** In a job: requests of the same call that must have ended, in any way. */
  readonly afterAny: readonly (string)[];
  /** In a job: requests of the same call and count. Each index waits until the same index of those has completed. */
  readonly afterEach: readonly (string)[];
  /** In a job: which of the indexes below count to run, such as 7,13-14. Null means all. */
  readonly indexes: (null | string);
  /** In a job: how often a container that failed runs again. */
  readonly retries: number;
  /** In a job: run again whenever the process ends, whatever its status. */
  readonly service: boolean;
  /** What a node that is about to be declared lost does with the process. Null means RUN for a service, and PAUSE otherwise. */
  readonly onCutOff: (null | OnCutOff);
  /** In a job: whether a container that ends as NODE_LOST runs again. */
  readonly onNodeLost: OnNodeLost;
  /** The most containers of this request at once. */
  readonly maxRunning: (null | number);
  /** A container is ended this long after its start, a lease this long after its grant. */
  readonly timeLimitMs: (null | number);
  /** The pool of nodes that it runs in. In a call, null means the queue's pool. The log names any pool but default. */
  readonly pool: (null | string);
}

/** A whole job: an application without a master. It opens attempt 1. Answered by Accepted with sequence 0. */
export interface Submit {
  readonly type: "Submit";
  /** Random. It tells a repeat from another job with the same id. */
  readonly nonce: string;
  /** When the call was first sent, in milliseconds since 1970. A repeat keeps it. */
  readonly sentAtMs: number;
  /** The job's name, queue, priority and tags, and when it begins. */
  readonly settings: ApplicationSettings;
  /** How the applications in after and afterAny ended. It is read only for those that the committer has forgotten, and a gateway fills it in from its history. */
  readonly upstream: readonly (EndedUpstream)[];
  /** The work. Each request needs a launch. */
  readonly requests: readonly (Request)[];
}

/** More or fewer containers of a request. The open count stops at zero. */
export interface Adjustment {
  /** The request's id. */
  readonly request: string;
  /** Added to the open count. */
  readonly by: number;
}

/** A process for a container that has none. */
export interface LeaseLaunch {
  /** The container's id. */
  readonly container: number;
  /** What to run. */
  readonly launch: Launch;
}

/** Opportunistic containers granted by a local scheduler. */
export interface LocalGrant {
  /** A request of this call. */
  readonly request: string;
  /** The node of each container, by index from 0. Container ids derive from application, attempt, sequence, request and index. */
  readonly nodes: readonly (string)[];
}

/** Changes to an application, taken whole or refused whole. Resend it until it is answered. */
export interface Allocate {
  readonly type: "Allocate";
  /** From Registered; 1 for a job. */
  readonly attempt: number;
  /** 1 for an attempt's first Allocate, then one more each time, whether or not the last was refused. */
  readonly sequence: number;
  /** Acknowledges the notices up to this number. */
  readonly received: number;
  /** New requests. */
  readonly requests: readonly (Request)[];
  /** Changes to open counts. */
  readonly adjust: readonly (Adjustment)[];
  /** Requests whose open count goes to zero. Their containers stay. */
  readonly cancel: readonly (string)[];
  /** Processes to start in leases. */
  readonly launch: readonly (LeaseLaunch)[];
  /** Containers to give back. */
  readonly release: readonly (number)[];
  /** Opportunistic containers to make guaranteed once their node has room. */
  readonly promote: readonly (number)[];
  /** Guaranteed containers to make opportunistic. */
  readonly demote: readonly (number)[];
  /** Nodes that get no more of this application's containers. */
  readonly avoid: readonly (string)[];
  /** Nodes to take off that list. */
  readonly unavoid: readonly (string)[];
  /** What a master proxy has granted of this call's requests. Masters leave it empty. */
  readonly localGrants: readonly (LocalGrant)[];
}

/** Shows that the master lives, and acknowledges notices. Answered by a reply that may be empty. */
export interface KeepAlive {
  readonly type: "KeepAlive";
  /** From Registered. */
  readonly attempt: number;
  /** Acknowledges the notices up to this number. */
  readonly received: number;
  /** Asks for the notices after received again. */
  readonly resend: boolean;
}

/** Ends the application and stops its containers. Answered by Closed. */
export interface Finish {
  readonly type: "Finish";
  /** From Registered; 1 for a job. */
  readonly attempt: number;
  /** Whether the application did its work. */
  readonly succeeded: boolean;
  /** For people. */
  readonly message: string;
}

/** What a master, or a job's owner, writes to the requests topic. The key is the application id. This file needs no other. */
export interface Call {
  /** The application's id, chosen by the caller. */
  readonly application: string;
  /** Who calls. Only the user who opened an application may call for it. */
  readonly user: string;
  /** The user's groups, for the submit lists of queues. */
  readonly groups: readonly (string)[];
  /** The node whose master proxy forwards the call. The reply then carries a policy. Masters leave it null. */
  readonly proxy: (null | string);
  /** What is asked. */
  readonly body: (Register | Submit | Allocate | KeepAlive | Finish);
}

/** What a node joins with. */
export interface Introduction {
  /** Its public key. */
  readonly key: string;
  /** Read only if the log does not have that key for the node. It is never logged. */
  readonly joinToken: (null | string);
}

/** The envelope of all that a node writes: a Heartbeat to heartbeats, a Call to forwarded, and Assignments with local starts to starts. */
export interface Signed {
  /** The sender's name. */
  readonly node: string;
  /** The message, in single-object encoding. */
  readonly payload: Uint8Array;
  /** The node's Ed25519 signature of the payload. For a heartbeat without an introduction, its HMAC-SHA-256 under the secret that the node's key and the leader's agree. */
  readonly proof: Uint8Array;
  /** With a heartbeat: the term of the last Bulletin that the node has read. */
  readonly term: string;
  /** With a heartbeat: how many entries of that term the node has. */
  readonly entries: number;
  /** With a heartbeat, until the committer knows the node and the node knows the leader's key. */
  readonly introduction: (null | Introduction);
  /** With local starts: what allows them. */
  readonly permit: (null | Permit);
}

/** One queue, with what it inherited: a removed queue keeps the settings of a configuration that is gone. */
export interface SavedQueue {
  /** Its full path. */
  readonly path: string;
  /** The last part of the path. */
  readonly name: string;
  /** Their paths, in order. */
  readonly children: readonly (string)[];
  /** Its own settings. */
  readonly spec: QueueSpec;
  /** Whether it has left the configuration and only finishes its work. */
  readonly removed: boolean;
  /** Its own or inherited. */
  readonly order: QueueOrder;
  /** Its own or inherited. */
  readonly strategy: string;
  /** Its own or inherited. */
  readonly preemptible: boolean;
  /** Its own or inherited. */
  readonly maxTimeLimitMs: (null | number);
  /** Its own or inherited. */
  readonly defaultTimeLimitMs: (null | number);
  /** Its own or inherited. */
  readonly submit: readonly (string)[];
  /** Its own or inherited. */
  readonly pool: string;
  /** Its own or inherited. */
  readonly maxPriority: (null | number);
  /** Its own or inherited. */
  readonly maxKillGraceMs: number;
}

/** The queue tree. */
export interface SavedQueues {
  readonly type: "SavedQueues";
  /** Parents first. */
  readonly queues: readonly (SavedQueue)[];
}

/** Why a node gets nothing new. */
export interface SavedDrain {
  /** The person; null for the health check. */
  readonly author: (null | string);
  /** What the health check said. */
  readonly message: string;
  /** Null if there is no deadline, or it has been acted on. */
  readonly dueMs: (null | number);
}

/** Why a node gets none of a user's work. */
export interface SavedSetAside {
  /** How many containers it has failed in a row. */
  readonly failures: number;
  /** When it is to be reinstated. */
  readonly untilMs: number;
}

/** One user. */
export interface SavedSetAsideEntry {
  /** The user. */
  readonly key: string;
  /** Why, and until when. */
  readonly value: SavedSetAside;
}

/** A live or lost node. */
export interface SavedNode {
  readonly type: "SavedNode";
  /** Its name. */
  readonly name: string;
  /** Its number in the order of arrival. */
  readonly ordinal: number;
  /** As in its heartbeats. */
  readonly incarnation: number;
  /** What it is. */
  readonly spec: NodeSpec;
  /** Null while it lives. */
  readonly lostSinceMs: (null | number);
  /** Null unless it is drained. */
  readonly drain: (null | SavedDrain);
  /** The users for whom it is set aside. */
  readonly failingFor: readonly (SavedSetAsideEntry)[];
  /** Whether its capacity is part of the cluster's size. */
  readonly counted: boolean;
  /** The number of its latest order. */
  readonly lastOrder: number;
  /** Whether it is between NodeSilent and NodeHeard. */
  readonly silent: boolean;
  /** Its reports of local grants up to this number are dealt with. */
  readonly settledReports: number;
  /** Of Heddle, in its agent. */
  readonly version: string;
  /** The fingerprint of the Assignments schema that its agent reads. */
  readonly orderFormat: string;
}

/** The order of the racks and of their members, which differs from that of the nodes. */
export interface SavedRacks {
  readonly type: "SavedRacks";
  /** The ordinals of the live nodes, rack by rack. */
  readonly nodes: readonly (number)[];
}

/** Why a call was refused. */
export interface SavedRefusal {
  /** The kind of cause. */
  readonly reason: CallRefusal;
  /** The cause. */
  readonly message: string;
}

/** A refused Allocate. */
export interface SavedRefusalEntry {
  /** Its sequence. */
  readonly key: number;
  /** Its answer. */
  readonly value: SavedRefusal;
}

/** What an image means in one application. */
export interface PinnedImage {
  /** As its launches name it. */
  readonly image: string;
  /** What the tag was resolved to. */
  readonly digest: string;
}

/** What a job waits for. */
export interface SavedDeferral {
  /** The applications that it names. */
  readonly upstream: readonly (Upstream)[];
  /** The time of its beginning, or of a schedule's next run. */
  readonly untilAtMs: (null | number);
  /** Of a schedule's owner. */
  readonly groups: readonly (string)[];
  /** The id of a schedule's latest run. */
  readonly lastRun: (null | string);
}

/** What made a job fail. */
export interface SavedFailure {
  /** The process's status. */
  readonly exitCode: (null | number);
  /** The cause. */
  readonly message: string;
}

/** What the committer's job controller drives. */
export interface SavedJob {
  /** Null once it has begun. */
  readonly deferral: (null | SavedDeferral);
  /** Who holds it. */
  readonly heldBy: (null | string);
  /** Its first container that failed for good, or its first rejection. */
  readonly failure: (null | SavedFailure);
}

/** How an application will end. */
export interface SavedApplicationStop {
  /** The outcome. */
  readonly outcome: Outcome;
  /** The cause. */
  readonly message: string;
}

/** An open application. */
export interface SavedApplication {
  readonly type: "SavedApplication";
  /** Its id. */
  readonly id: string;
  /** Its number in the order of arrival. */
  readonly ordinal: number;
  /** Its owner. */
  readonly user: string;
  /** As in userNumbers. */
  readonly userNumber: number;
  /** As it was opened. */
  readonly settings: ApplicationSettings;
  /** When it was opened. */
  readonly openedAtMs: number;
  /** The master's timeout; null for a job. */
  readonly timeoutMs: (null | number);
  /** The current attempt. */
  readonly attempt: number;
  /** Of the opening call, then of the latest attempts. */
  readonly nonces: readonly (string)[];
  /** The last Allocate of this attempt. */
  readonly sequence: number;
  /** The latest of this attempt. */
  readonly refusals: readonly (SavedRefusalEntry)[];
  /** The number of its latest notice. */
  readonly lastNotice: number;
  /** False for a job that no master has registered for. */
  readonly hasMaster: boolean;
  /** The nodes that get none of its containers. */
  readonly avoided: readonly (string)[];
  /** Those whose tags have been resolved. */
  readonly images: readonly (PinnedImage)[];
  /** Those in which it has made a request. */
  readonly pools: readonly (string)[];
  /** Null if a master opened it. */
  readonly job: (null | SavedJob);
  /** Null unless it is ending. */
  readonly stopping: (null | SavedApplicationStop);
  /** How its notices are written, as in ApplicationOpened. */
  readonly replyFormat: string;
  /** The team whose replies topic gets its notices. */
  readonly team: (null | string);
}

/** A notice that no master has acknowledged, oldest first. */
export interface SavedNotice {
  readonly type: "SavedNotice";
  /** The application's id. */
  readonly application: string;
  /** As in a Reply. */
  readonly notice: (Granted | Started | Ended | Reduced | Rejected | Warned | Spared | ExecutionChanged | Finished);
}

/** A request's place in a pipeline. */
export interface SavedStage {
  /** Whether it waits for after or afterAny. */
  readonly blocked: boolean;
  /** The indexes that wait for afterEach. */
  readonly unreleased: (null | string);
  /** How many of its containers have yet to complete. */
  readonly uncompleted: number;
  /** The same by index, if an afterEach names it. */
  readonly outstanding: (null | string);
}

/** A job's container that has ended. */
export interface SavedEndedRun {
  /** Its id. */
  readonly container: number;
  /** Its request's id. */
  readonly request: string;
  /** Its place in the request. */
  readonly index: number;
  /** Why it ended. */
  readonly reason: EndReason;
  /** The process's status. */
  readonly exitCode: (null | number);
  /** More about the cause. */
  readonly message: string;
  /** False if another run would fail in the same way, as for an image that does not exist. */
  readonly retriable: boolean;
  /** How long it ran. */
  readonly ranMs: number;
  /** Where it ran. */
  readonly node: string;
}

/** An undecided end. */
export interface SavedEndedRunEntry {
  /** The container's id. */
  readonly key: number;
  /** How it ended. */
  readonly value: SavedEndedRun;
}

/** A retry that is ahead. */
export interface SavedRetryEntry {
  /** The index. */
  readonly key: number;
  /** When it is due. */
  readonly value: number;
}

/** Counts of past runs. */
export interface SavedTries {
  /** How many have ended. */
  readonly runs: number;
  /** How many failed. */
  readonly failures: number;
  /** Quick ends in a row, for the back-off. */
  readonly streak: number;
  /** How many ended as NODE_LOST. */
  readonly losses: number;
  /** As in Retry. */
  readonly failedOn: readonly (string)[];
}

/** The past runs of one index. */
export interface SavedTriesEntry {
  /** The index. */
  readonly key: number;
  /** Its counts. */
  readonly value: SavedTries;
}

/** The past and planned runs of a request's indexes. */
export interface SavedIndexRuns {
  /** The ends that await the decision whether to run again, oldest first. */
  readonly undecided: readonly (SavedEndedRunEntry)[];
  /** Of the indexes that have ended. */
  readonly retries: readonly (SavedRetryEntry)[];
  /** Of the indexes that have ended and run again. */
  readonly tries: readonly (SavedTriesEntry)[];
}

/** How far a roll has come. */
export interface SavedRoll {
  /** The index whose new copy is on trial. */
  readonly index: (null | number);
  /** Why the roll has stopped. */
  readonly failure: (null | string);
}

/** A request's place among the versions of a service. */
export interface SavedVersion {
  /** The service's id in the job file. */
  readonly name: string;
  /** Whether another version is the current one. */
  readonly superseded: boolean;
  /** Of the current version, until it has every index. */
  readonly roll: (null | SavedRoll);
}

/** A live request. */
export interface SavedRequest {
  readonly type: "SavedRequest";
  /** The application's id. */
  readonly application: string;
  /** Its application has dropped it as used up, but the rest of its gang still refers to it. */
  readonly dropped: boolean;
  /** As it was added. */
  readonly spec: Request;
  /** Its number in the order of arrival. */
  readonly ordinal: number;
  /** The ordinal of the first request that was sent with it. */
  readonly sentWith: number;
  /** Whether it is a job's own, and not a master's. */
  readonly ofJob: boolean;
  /** When it was added, or released. */
  readonly acceptedMs: number;
  /** When the open count last rose from zero. */
  readonly waitingSinceMs: number;
  /** When it was last granted a container, or 0. */
  readonly lastGrantMs: number;
  /** How many containers it still wants. */
  readonly open: number;
  /** Every lower index has been granted at least once. */
  readonly nextIndex: number;
  /** The indexes below nextIndex that it wants, such as 7,13-14. */
  readonly reopened: (null | string);
  /** How many containers it wants, and does not ask for yet. */
  readonly withheld: number;
  /** Null outside a pipeline. */
  readonly stage: (null | SavedStage);
  /** Null in a gang, and until one of a job's containers ends early. */
  readonly runs: (null | SavedIndexRuns);
  /** Of a service: the last copy that ended by itself. */
  readonly lastEnd: (null | SavedEndedRun);
  /** Null unless it is a service that has had a roll. */
  readonly version: (null | SavedVersion);
  /** Whether it was cancelled. */
  readonly cancelled: boolean;
  /** Whether a node has shed one of its containers. */
  readonly shed: boolean;
  /** Why it waits. */
  readonly wait: (null | Wait);
  /** Its rejections that were refused as stale since its last grant. */
  readonly staleRejections: number;
}

/** Where a gang's members meet. */
export interface SavedRendezvous {
  /** For HEDDLE_GANG_HOSTS. */
  readonly hosts: string;
  /** For HEDDLE_GANG_PORT. */
  readonly port: number;
}

/** Requests that are granted together. */
export interface SavedGang {
  readonly type: "SavedGang";
  /** Their ordinals. */
  readonly requests: readonly (number)[];
  /** Null until it is granted. */
  readonly rendezvous: (null | SavedRendezvous);
  /** Whether a member's end has ended this run of it. */
  readonly broken: boolean;
  /** Its members' ends that await the decision whether to run again. */
  readonly undecided: readonly (SavedEndedRunEntry)[];
  /** When it is to be asked for again. */
  readonly retryDueMs: (null | number);
  /** Its past runs. */
  readonly tries: SavedTries;
}

/** The ordered lists that an application keeps of its requests, by ordinal. */
export interface SavedRequestLists {
  readonly type: "SavedRequestLists";
  /** The application's id. */
  readonly application: string;
  /** Those with an open count. */
  readonly waiting: readonly (number)[];
  /** Those with containers that they do not ask for yet. */
  readonly withholding: readonly (number)[];
  /** Those with a retry ahead, or an undecided end. */
  readonly retrying: readonly (number)[];
  /** Those with nothing open or live. */
  readonly idle: readonly (number)[];
}

/** The signals that a container has had. */
export interface SavedSignals {
  /** The number of the latest order to send one. */
  readonly order: number;
  /** The end of the preemption warning that it had one for. */
  readonly warningDueMs: (null | number);
  /** The end of the time limit that it had one for. */
  readonly limitDueMs: (null | number);
}

/** Why a container must end. */
export interface SavedContainerStop {
  /** The kind of cause. */
  readonly reason: EndReason;
  /** Whether it gets no grace. */
  readonly force: boolean;
  /** The cause. */
  readonly message: string;
}

/** The fields of a container that are saved as they are. */
export interface SavedContainerFields {
  /** Its place in the request. */
  readonly index: number;
  /** Its devices. */
  readonly gpus: readonly (number)[];
  /** False for a guaranteed container. */
  readonly opportunistic: boolean;
  /** Whether it waits for promotion. */
  readonly promoting: boolean;
  /** Its ports. */
  readonly ports: readonly (Port)[];
  /** The number of the latest such order about it, or 0. */
  readonly startOrder: number;
  /** As startOrder. */
  readonly executionOrder: number;
  /** As startOrder. */
  readonly stopOrder: number;
  /** Whether its end is final. */
  readonly dismissed: boolean;
  /** Whether its node is pulling its image. */
  readonly pulling: boolean;
  /** When it was found healthy. */
  readonly healthySinceMs: (null | number);
  /** Null until it gets a signal. */
  readonly signalled: (null | SavedSignals);
  /** Null unless it is being stopped. */
  readonly stopping: (null | SavedContainerStop);
}

/** A live container. There can be millions, so it has small numbers that compress well: a step is the difference from the container before it in the run, or from zero. */
export interface SavedContainer {
  /** Of its id. */
  readonly idStep: number;
  /** Its request's ordinal. */
  readonly request: number;
  /** Its node's ordinal. */
  readonly node: number;
  /** Of the time of its grant. */
  readonly grantedAtStepMs: number;
  /** From its grant to its start; null until then. */
  readonly startedAfterMs: (null | number);
  /** Of the moment of its start, or of its grant until then. */
  readonly sinceStepMs: number;
  /** Whether its launch is its request's. */
  readonly sharesLaunch: boolean;
  /** Its launch otherwise. */
  readonly ownLaunch: (null | Launch);
  /** All else. */
  readonly copied: SavedContainerFields;
}

/** A run of live containers, oldest first. */
export interface SavedContainers {
  readonly type: "SavedContainers";
  /** One entry each. */
  readonly containers: readonly (SavedContainer)[];
}

/** A place for one container. */
export interface SavedSpot {
  /** The request's ordinal. */
  readonly request: number;
  /** The node's ordinal. */
  readonly node: number;
  /** The devices. */
  readonly gpus: readonly (number)[];
}

/** A container that was warned. */
export interface SavedVictim {
  /** Its id. */
  readonly container: number;
  /** When it is stopped. */
  readonly dueMs: number;
}

/** Room that is being freed. */
export interface SavedPreemption {
  readonly type: "SavedPreemption";
  /** Its number in the order of arrival. */
  readonly id: number;
  /** The ordinal of the request that it is for. */
  readonly request: number;
  /** The room. */
  readonly spots: readonly (SavedSpot)[];
  /** Those that are still live. */
  readonly victims: readonly (SavedVictim)[];
  /** When it was made, or its last victim ended. */
  readonly sinceMs: number;
}

/** Room that is kept for a waiting request, oldest first. */
export interface SavedReservation {
  readonly type: "SavedReservation";
  /** The ordinal of the request that it is for. */
  readonly request: number;
  /** How long it may keep others out behind work of unknown end. */
  readonly patienceMs: number;
  /** The room. */
  readonly spots: readonly (SavedSpot)[];
}

/** An application id that is not yet free again, oldest first. */
export interface SavedTombstone {
  readonly type: "SavedTombstone";
  /** The id. */
  readonly id: string;
  /** Null if the id is blocked for everyone. */
  readonly user: (null | string);
  /** Null if the id was blocked before it was seen. */
  readonly nonce: (null | string);
  /** Whether the application was a job. */
  readonly ofJob: boolean;
  /** How the application ended. */
  readonly outcome: Outcome;
  /** Why. */
  readonly message: string;
  /** When the tombstone was made. */
  readonly sinceMs: number;
  /** The same, in wall time. */
  readonly buriedAtMs: number;
}

/** An admin call that was answered lately, oldest first. */
export interface SavedAdminTombstone {
  readonly type: "SavedAdminTombstone";
  /** Of the call. */
  readonly id: string;
  /** Why it was refused; null if it was accepted. */
  readonly reason: (null | CallRefusal);
  /** More about a refusal. */
  readonly message: string;
  /** When the tombstone was made. */
  readonly sinceMs: number;
  /** The same, in wall time. */
  readonly buriedAtMs: number;
}

/** A node that was forgotten lately, oldest first. */
export interface SavedNodeTombstone {
  readonly type: "SavedNodeTombstone";
  /** Of the node. */
  readonly name: string;
  /** Its last, which may not join again. */
  readonly incarnation: number;
  /** When the tombstone was made. */
  readonly sinceMs: number;
}

/** A call that waits for the schema registry, oldest first. */
export interface SavedHeldCall {
  readonly type: "SavedHeldCall";
  /** As in the log. */
  readonly call: CallHeld;
}

/** An amount of one resource. */
export interface SavedAmount {
  /** The resource. */
  readonly name: string;
  /** In the units of Resources. */
  readonly amount: number;
}

/** What a user or a child queue has held under a queue with a half-life. */
export interface SavedPastUse {
  readonly type: "SavedPastUse";
  /** Where. */
  readonly pool: string;
  /** The path of the user's queue, or of the child itself. */
  readonly queue: string;
  /** Null for a child queue. */
  readonly user: (null | string);
  /** As in QueueSpec. */
  readonly halfLifeMs: number;
  /** Since sinceMs. */
  readonly held: readonly (SavedAmount)[];
  /** As of sinceMs. */
  readonly average: readonly (SavedAmount)[];
  /** When it was last brought up to date. */
  readonly sinceMs: number;
}

/** A number by name. */
export interface SavedNumberEntry {
  /** The name. */
  readonly key: string;
  /** The number. */
  readonly value: number;
}

/** A size and node expression, with the demand for it. */
export interface SavedShape {
  /** As in Resources. */
  readonly cpuMilli: number;
  /** As in Resources. */
  readonly memoryMiB: number;
  /** As in Resources. */
  readonly gpuMilli: number;
  /** As in Request. */
  readonly where: (null | string);
  /** The demand. */
  readonly weight: number;
}

/** The demand for one shape. */
export interface SavedShapeEntry {
  /** The shape as text. */
  readonly key: string;
  /** The shape and its weight. */
  readonly value: SavedShape;
}

/** Which sizes of request are common. */
export interface SavedPopularity {
  /** Older demand weighs less. */
  readonly tally: readonly (SavedShapeEntry)[];
  /** How many times demand has been counted. */
  readonly asks: number;
  /** The value of asks at the next review. */
  readonly reviewAt: number;
  /** The heaviest at the last review that changed them. */
  readonly common: readonly (SavedShape)[];
  /** Rises with each new common. */
  readonly version: number;
}

/** One key. */
export interface SavedClusterKey {
  /** The public key. */
  readonly key: string;
  /** The wall time at which it is retired; null for the present one. */
  readonly value: (null | number);
}

/** What a node joined with. */
export interface SavedNodeKey {
  /** Its public key. */
  readonly key: string;
  /** The id of its join token. */
  readonly tokenId: string;
}

/** A node's key by its name. */
export interface SavedNodeKeyEntry {
  /** The node's name. */
  readonly key: string;
  /** Its key. */
  readonly value: SavedNodeKey;
}

/** One team. */
export interface SavedTeam {
  /** What it may name. */
  readonly spec: TeamSpec;
  /** The identity of its requests topic. */
  readonly bus: string;
  /** The first offset there that the log does not cover. */
  readonly next: number;
}

/** What there is one of. It is always the last record, so a snapshot without it is known to be cut short. */
export interface SavedCluster {
  readonly type: "SavedCluster";
  /** Of the last batch. */
  readonly revision: number;
  /** The bytes of that batch's SHA-256. */
  readonly hash: readonly (number)[];
  /** Of that batch. */
  readonly epoch: number;
  /** Of that batch. */
  readonly timeMs: number;
  /** Of that batch. */
  readonly clockMs: number;
  /** The Kafka cluster that the offsets refer to. */
  readonly bus: (null | string);
  /** The next offset to read, by topic/partition. */
  readonly offsets: readonly (SavedNumberEntry)[];
  /** The next container's id. */
  readonly nextContainer: number;
  /** The next number in the order of arrival. */
  readonly nextOrdinal: number;
  /** Rises when what could ever fit changes. */
  readonly nodesVersion: number;
  /** Whether silent nodes are spared for now. */
  readonly expiryPaused: boolean;
  /** The most opportunistic containers that may wait on a node. */
  readonly queueLimit: number;
  /** The last revision that made room anywhere. */
  readonly roomFreedRevision: number;
  /** When the newest forgotten tombstone was made. */
  readonly forgottenAtMs: number;
  /** For the defragment strategy. */
  readonly popularity: SavedPopularity;
  /** Those that requests may name. */
  readonly algorithms: readonly (string)[];
  /** By user, from 0. */
  readonly userNumbers: readonly (SavedNumberEntry)[];
  /** Their ids. */
  readonly revokedTokens: readonly (string)[];
  /** By user: tokens issued up to this wall time are revoked. */
  readonly revokedUsers: readonly (SavedNumberEntry)[];
  /** Every key that the cluster has had. */
  readonly clusterKeys: readonly (SavedClusterKey)[];
  /** Oldest first. */
  readonly nodeKeys: readonly (SavedNodeKeyEntry)[];
  /** Those with topics of their own. */
  readonly teams: readonly (SavedTeam)[];
  /** Public keys. */
  readonly revokedNodeKeys: readonly (string)[];
  /** Those whose logs and outputs are not to be kept. */
  readonly redactedLives: readonly (RedactedLife)[];
}

/** One record of a snapshot: the state after a batch, without its indexes and sums, which are rebuilt. A record refers only to earlier ones. A field that ends in AtMs is wall time; every other moment is on the cluster's clock. A new field needs the default that replaying an older log gives it. */
export interface SnapshotRecord {
  /** A piece of the state. */
  readonly body: (SavedQueues | SavedNode | SavedRacks | SavedApplication | SavedNotice | SavedRequest | SavedGang | SavedRequestLists | SavedContainers | SavedPreemption | SavedReservation | SavedTombstone | SavedAdminTombstone | SavedNodeTombstone | SavedHeldCall | SavedPastUse | SavedCluster);
}

/** The kinds of entry. */
export type TrustEntryKind = "CLUSTER_KEY" | "REVOKED_TOKEN" | "REVOKED_USER" | "REVOKED_NODE_KEY" | "REDACTED_APPLICATION";

/** One key, revocation or redaction. */
export interface TrustEntry {
  /** What it is about. */
  readonly kind: TrustEntryKind;
  /** The public key, the token's id, the user or the application's id. */
  readonly name: string;
  /** When a cluster key is retired, up to when a user's tokens are revoked, or when the application was opened, in milliseconds since 1970. */
  readonly atMs: (null | number);
}

/** For every node of the partition: a part of the leader's list of keys and revocations, which only grows. */
export interface Bulletin {
  readonly type: "Bulletin";
  /** Names the leader's time in the lead. The next leader has another key and another list. */
  readonly term: string;
  /** The leader's public key. */
  readonly leaderKey: string;
  /** How many entries of the list come before these. */
  readonly after: number;
  /** How many the list has. */
  readonly total: number;
  /** A later entry about the same thing replaces an earlier one. */
  readonly entries: readonly (TrustEntry)[];
}

/** Lets one node's proxy order local starts for one life of one application. */
export interface Permit {
  readonly type: "Permit";
  /** That node's public key. */
  readonly nodeKey: string;
  /** The application's id. */
  readonly application: string;
  /** Its user. */
  readonly user: string;
  /** That user's number, which decides the containers' uid. */
  readonly userNumber: number;
  /** When it was opened. */
  readonly openedAtMs: number;
  /** When the permit expires, in milliseconds since 1970. */
  readonly untilMs: number;
  /** The leader's Ed25519 signature of the fields above, as a JSON array. */
  readonly signature: Uint8Array;
}

/** A heartbeat in this node's name could not be checked, so its next must have an introduction. */
export interface Challenge {
  readonly type: "Challenge";
  /** The node's name. */
  readonly node: string;
}

/** The first two may pass by themselves, so the node keeps trying. */
export type DenialReason = "NO_CLUSTER_KEY" | "NAME_TAKEN" | "BAD_TOKEN" | "REVOKED";

/** The answer to an introduction that does not let its node join. */
export interface Denial {
  readonly type: "Denial";
  /** The public key that signed the introduction. */
  readonly nodeKey: string;
  /** The kind of cause. */
  readonly reason: DenialReason;
  /** The cause. */
  readonly message: string;
}

/** What the committer tells nodes about keys and revocations, on the assignments topic. Only committers may write there, which is why nodes believe it. */
export interface TrustUpdate {
  /** What is told. */
  readonly body: (Bulletin | Permit | Challenge | Denial);
}

export type CallBody = Call["body"];

export type Answer = Reply["answers"][number];

export type Notice = Reply["notices"][number];

export type Report = Heartbeat["reports"][number];

export type Order = NodeOrders["orders"][number];

export type Event = Batch["events"][number];

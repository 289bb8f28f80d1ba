import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { promisify } from "node:util";

// The very modules that the client uses.
const fromClient = createRequire(createRequire(import.meta.url).resolve("@eventstore/db-client"));
const grpc = fromClient("@grpc/grpc-js");
const { StreamsService } = fromClient("../generated/streams_grpc_pb");
const { AppendResp, DeleteResp, ReadResp } = fromClient("../generated/streams_pb");
const { GossipService } = fromClient("../generated/gossip_grpc_pb");
const { ClusterInfo, EndPoint, MemberInfo } = fromClient("../generated/gossip_pb");
const { Empty, UUID } = fromClient("../generated/shared_pb");
const { ServerFeaturesService } = fromClient("../generated/serverfeatures_grpc_pb");
const { SupportedMethod, SupportedMethods } = fromClient("../generated/serverfeatures_pb");

const appendBytes = 1024 * 1024;
const nameOf = (identifier) => Buffer.from(identifier.getStreamName_asU8()).toString();

function failure(code, fields) {
  const metadata = new grpc.Metadata();
  for (const [key, value] of Object.entries(fields)) metadata.set(key, String(value));
  return { code, details: fields.exception, metadata };
}

/**
 * A test double of an EventStoreDB server: append, read, truncate, delete and gossip over gRPC, as its documentation describes them.
 * It shows how the adapter uses the real client, and nothing about the real server.
 */
export async function startDouble(streams = new Map(), port = 0, tls = null) {
  const double = {
    streams,
    port: 0,
    /** Appends are carried out and not answered, and reads are not answered. */
    silent: false,
    /** Set on a follower, which turns away calls that ask for the leader. */
    leaderPort: null,
    /** The leader that its gossip names, if not itself. */
    gossipedPort: null,
    openReads: 0,
    eventsRead: 0,
    /** Of each append and read, the header or null. */
    authorizations: [],
    stop: () => server.forceShutdown(),
  };

  function redirection(call) {
    double.authorizations.push(call.metadata.get("authorization")[0] ?? null);
    if (double.leaderPort === null || call.metadata.get("requires-leader")[0] !== "true") return null;
    const leader = { "leader-endpoint-host": "127.0.0.1", "leader-endpoint-port": double.leaderPort };
    return failure(grpc.status.NOT_FOUND, { exception: "not-leader", ...leader });
  }

  function append(call, answer) {
    const requests = [];
    call.on("data", (request) => requests.push(request));
    call.on("end", () => {
      if (redirection(call)) return answer(redirection(call));
      const options = requests[0].getOptions();
      const events = requests.slice(1).map((request) => request.getProposedMessage());
      if (events.reduce((sum, event) => sum + event.getData_asU8().length, 0) > appendBytes) {
        const fields = { exception: "maximum-append-size-exceeded", "maximum-append-size": appendBytes };
        return answer(failure(grpc.status.INVALID_ARGUMENT, fields));
      }
      const response = write(nameOf(options.getStreamIdentifier()), options, events);
      if (!double.silent) answer(null, response);
    });
  }

  function write(name, options, events) {
    const stream = streams.get(name) ?? [];
    const position = options.hasAny() ? stream.length : options.hasNoStream() ? 0 : Number(options.getRevision()) + 1;
    if (position === stream.length) {
      stream.push(...events);
      streams.set(name, stream);
      // As if the server scavenged at once.
      if (name.startsWith("$$")) streams.get(name.slice(2))?.fill(undefined, 0, truncatedBefore(name.slice(2)));
    }
    // As on the server, a repeat is known by its ids alone.
    if (events.every((event, i) => stream[position + i]?.getId().getString() === event.getId().getString())) {
      return new AppendResp().setSuccess(
        new AppendResp.Success().setCurrentRevision(`${position + events.length - 1}`),
      );
    }
    const wrong = new AppendResp.WrongExpectedVersion();
    if (stream.length > 0) wrong.setCurrentRevision(`${stream.length - 1}`);
    return new AppendResp().setWrongExpectedVersion(wrong);
  }

  function truncatedBefore(name) {
    const metadata = streams.get(`$$${name}`)?.at(-1);
    return metadata ? JSON.parse(Buffer.from(metadata.getData_asU8()).toString()).$tb : 0;
  }

  function read(call) {
    if (redirection(call)) return call.emit("error", redirection(call));
    if (double.silent) {
      double.openReads++;
      return call.on("cancelled", () => double.openReads--);
    }
    const options = call.request.getOptions();
    const where = options.getStream();
    const identifier = where.getStreamIdentifier();
    const stream = streams.get(nameOf(identifier));
    if (stream === undefined) {
      call.write(new ReadResp().setStreamNotFound(new ReadResp.StreamNotFound().setStreamIdentifier(identifier)));
      return call.end();
    }
    const step = options.getReadDirection() === 1 ? -1 : 1;
    let position = where.hasEnd() ? stream.length - 1 : Number(where.getRevision());
    while (step === 1 && position < stream.length && !stream[position]) position++;
    for (let left = Number(options.getCount()); left > 0 && stream[position]; left--, position += step) {
      const event = new ReadResp.ReadEvent.RecordedEvent()
        .setId(stream[position].getId())
        .setStreamIdentifier(identifier)
        .setStreamRevision(`${position}`)
        .setCustomMetadata(stream[position].getCustomMetadata_asU8())
        .setData(stream[position].getData_asU8());
      for (const [key, value] of stream[position].getMetadataMap().toArray()) event.getMetadataMap().set(key, value);
      double.eventsRead++;
      call.write(new ReadResp().setEvent(new ReadResp.ReadEvent().setEvent(event)));
    }
    call.end();
  }

  const server = new grpc.Server();
  server.addService(StreamsService, {
    append,
    read,
    delete(call, answer) {
      streams.delete(nameOf(call.request.getOptions().getStreamIdentifier()));
      answer(null, new DeleteResp().setNoPosition(new Empty()));
    },
  });
  server.addService(GossipService, {
    read(_, answer) {
      const leader = new MemberInfo()
        .setInstanceId(new UUID().setString(randomUUID()))
        .setState(MemberInfo.VNodeState.LEADER)
        .setIsAlive(true)
        .setHttpEndPoint(new EndPoint().setAddress("127.0.0.1").setPort(double.gossipedPort ?? double.port));
      answer(null, new ClusterInfo().setMembersList([leader]));
    },
  });
  // Offered as the server offers it, and not served: the adapter must keep the client away from it.
  const batchAppend = new SupportedMethod()
    .setServiceName("event_store.client.streams.streams")
    .setMethodName("batchappend");
  server.addService(ServerFeaturesService, {
    getSupportedMethods: (_, answer) => answer(null, new SupportedMethods().setMethodsList([batchAppend])),
  });
  double.port = await promisify(server.bindAsync.bind(server))(
    `127.0.0.1:${port}`,
    tls
      ? grpc.ServerCredentials.createSsl(tls.cert, [{ cert_chain: tls.cert, private_key: tls.key }], true)
      : grpc.ServerCredentials.createInsecure(),
  );
  return double;
}

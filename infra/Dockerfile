# One image for every service. From the repository's root: docker build -f infra/Dockerfile -t heddle .

# The full image has the compiler that better-sqlite3 needs where it has no prebuilt binding.
FROM node:22-bookworm AS build
WORKDIR /opt/heddle
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund && npm rebuild better-sqlite3
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund && chmod +x dist/cli/main.js

FROM node:22-bookworm-slim
# A node keeps users apart with bubblewrap, and unpacks artifacts with the rest. The base has bash, tar and util-linux.
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap bzip2 ca-certificates unzip xz-utils zstd \
  && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/heddle/dist/cli/main.js /usr/local/bin/heddle \
  && install -d -o node -g node /etc/heddle /var/lib/heddle
COPY --from=build /opt/heddle/LICENSE /opt/heddle/package.json /opt/heddle/
COPY --from=build /opt/heddle/node_modules /opt/heddle/node_modules
COPY --from=build /opt/heddle/schemas /opt/heddle/schemas
COPY --from=build /opt/heddle/dist /opt/heddle/dist
USER node
ENTRYPOINT ["heddle"]
CMD ["--help"]

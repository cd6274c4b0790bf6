# Debian, since Temporal's worker has no build for Alpine's C library.
FROM node:22.20.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:22.20.0-bookworm-slim
# The worker reads the system's authorities. Health checks use curl, and the example uses Git.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates curl git \
  && rm -rf /var/lib/apt/lists/* \
  && install --directory --owner=node --group=node /repositories \
  && ln --symbolic /app/dist/cli/main.js /usr/local/bin/cellwright
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
ENV NODE_ENV=production
USER node
# The base image's entry point would hand Node any command that it does not know.
ENTRYPOINT []
CMD ["cellwright", "serve"]

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG VERSION=devel
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -o /out/ \
    -ldflags "-s -w -X github.com/segpurge/segpurge/cmd/internal/wiring.version=${VERSION}" \
    ./cmd/segpurge ./cmd/scheduler ./cmd/minion

# Alpine brings the CA certificates, and a wget for health checks. Date columns may name any time zone.
FROM alpine:3.22
RUN apk add --no-cache tzdata \
    && adduser -D -u 10001 -h /var/lib/segpurge segpurge \
    && install -d -o segpurge -g segpurge /var/lib/segpurge/tables
COPY --from=build /out/ /usr/local/bin/
USER 10001
WORKDIR /var/lib/segpurge
CMD ["segpurge", "--help"]

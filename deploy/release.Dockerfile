# The last stage of ../Dockerfile, around the programs that GoReleaser has built.
FROM alpine:3.22
RUN apk add --no-cache tzdata \
    && adduser -D -u 10001 -h /var/lib/segpurge segpurge \
    && install -d -o segpurge -g segpurge /var/lib/segpurge/tables
COPY segpurge scheduler minion /usr/local/bin/
USER 10001
WORKDIR /var/lib/segpurge
CMD ["segpurge", "--help"]

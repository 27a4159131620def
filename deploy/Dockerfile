# From the top of a clone: docker build --file deploy/Dockerfile --tag quorlog:0.1.0 .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN go -C release run . -targets "linux/$(go env GOARCH)"
RUN mkdir -p dist/unpacked dist/empty && tar -xzf dist/*.tar.gz --strip-components=1 -C dist/unpacked

FROM scratch
COPY --from=build /src/dist/unpacked/quorlog /usr/local/bin/quorlog
COPY --from=build /src/dist/unpacked/THIRD-PARTY-NOTICES /usr/share/doc/quorlog/THIRD-PARTY-NOTICES
# For the client commands' --tls.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# A new volume takes this directory's owner.
COPY --from=build --chown=65532:65532 /src/dist/empty /var/lib/quorlog
# These ports are beyond loopback, so the node refuses to start without --certs or --insecure.
ENV PATH=/usr/local/bin QUORLOG_DATA=/var/lib/quorlog QUORLOG_LISTEN=:9092 QUORLOG_HTTP=:9644
USER 65532:65532
VOLUME /var/lib/quorlog
EXPOSE 9092 9644 9701
ENTRYPOINT ["quorlog"]
CMD ["serve"]

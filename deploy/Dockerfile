# From the top of the repository: docker build -f deploy/Dockerfile -t backorder .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin backorder \
    && strip target/release/backorder \
    && mkdir /data

# It has the C library and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/backorder /usr/local/bin/backorder
COPY --from=build --chown=65532:65532 /data /var/lib/backorder
COPY --from=build --chown=65532:65532 /data /etc/backorder/data
USER 65532:65532
ENV BACKORDER_CONFIG=/etc/backorder/backorder.yaml
EXPOSE 20880 9880
ENTRYPOINT ["/usr/local/bin/backorder"]
CMD ["run", "/etc/backorder/backorder.yaml"]

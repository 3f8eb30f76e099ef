# From the top of the repository: docker build -f packaging/Dockerfile -t ketamux .
FROM docker.io/library/debian:12-slim AS build
WORKDIR /src
COPY . .
RUN scripts/install-packages build deb && make deb

FROM docker.io/library/debian:12-slim
COPY --from=build /src/build/ketamux_*.deb /tmp/
# The chart's steward needs curl and jq.
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends /tmp/ketamux_*.deb ca-certificates curl jq \
 && rm -rf /tmp/*.deb /var/lib/apt/lists \
 && install -d -o 65532 -g 65532 /var/lib/ketamux
COPY packaging/container.yml /etc/ketamux/ketamux.yml
USER 65532:65532
EXPOSE 11211 11280
ENTRYPOINT ["ketamux"]
CMD ["-c", "/etc/ketamux/ketamux.yml", "--expand-env"]

# What a command gets under Docker: a shell, the usual text tools and python3.
# evalkit builds this on first use. It sets the user, the network and the limits when it starts a container.
ARG BASE=debian:bookworm-slim
FROM $BASE
RUN command -v python3 || { \
        apt-get update \
        && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3 \
        && apt-get clean \
        && rm -rf /var/lib/apt/lists/*; \
    }
USER 65534:65534
WORKDIR /work

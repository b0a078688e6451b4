# llama-server from conda-forge, for amd64 and arm64. evalkit builds this only where Debian's cannot be had.
ARG BASE=debian:bookworm-slim

# The installer, and any certificates of a proxy that inspects TLS (*.pem), stay behind in this stage.
FROM $BASE AS fetch
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3-pip
COPY fetch_llama.py *.pem /build/
ENV SSL_CERT_FILE=/build/trusted PIP_CERT=/build/trusted PYTHONPATH=/build/site
RUN find /etc/ssl/certs/ca-certificates.crt /build -name '*.crt' -o -name '*.pem' | xargs cat >/build/trusted \
    && python3 -m pip install --no-cache-dir --target /build/site 'py-rattler>=0.15,<1' \
    && python3 /build/fetch_llama.py /opt/llama

FROM $BASE
COPY --from=fetch /opt/llama /opt/llama
ENV PATH=$PATH:/opt/llama/bin
USER 65534:65534
WORKDIR /work
RUN llama-server --version

# From the root of the checkout: docker build -f deploy/Dockerfile -t dogear .
FROM debian:12-slim AS build
COPY . /src
RUN /src/scripts/package

FROM debian:12-slim
COPY --from=build /src/build/release/dogear_*.deb /tmp/
# A fixed id, so that a volume stays readable from one image to the next.
RUN useradd --uid 9092 --user-group --home-dir /var/lib/dogear --no-create-home --shell /usr/sbin/nologin dogear \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /tmp/dogear_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/dogear_*.deb
USER 9092:9092
WORKDIR /var/lib/dogear
VOLUME /var/lib/dogear
EXPOSE 9092 9080
ENTRYPOINT ["dogear"]
CMD ["serve", "--config", "/etc/dogear/dogear.toml"]

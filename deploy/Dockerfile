# From the root of the checkout: docker build -f deploy/Dockerfile -t dogear .
# After scripts/package, add --build-context package=build/package. That compiles nothing, and pulls no image.
FROM debian:12-slim AS build
COPY . /src
RUN /src/scripts/package

FROM scratch AS package
COPY --from=build /src/build/package /

FROM scratch
COPY --from=package --chown=0:0 /image/root /
# A fixed id, so that a volume stays readable from one image to the next.
COPY --from=package --chown=9092:9092 /image/state /var/lib
COPY --from=package --chown=0:0 /licenses.txt /usr/share/doc/dogear/
COPY --from=package --chown=0:0 /dogear /usr/bin/
ENV PATH=/usr/bin
USER 9092:9092
WORKDIR /var/lib/dogear
VOLUME /var/lib/dogear
EXPOSE 9092 9080
ENTRYPOINT ["dogear"]
CMD ["serve", "--config", "/etc/dogear/dogear.toml"]

# The files of `make image`, for those who have a container engine and no Debian:
#
#     docker build -f deploy/Dockerfile -t REGISTRY/baton:TAG .
#
# No engine has ever run this file. The tests cover `make image`.
FROM docker.io/library/debian:12 AS build
WORKDIR /src
COPY scripts/install-packages.sh scripts/
RUN scripts/install-packages.sh build image
COPY . .
RUN make image && mkdir /rootfs && tar -xf build/image/layer.tar -C /rootfs

FROM scratch
COPY --from=build /rootfs /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/baton"]

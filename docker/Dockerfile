FROM ros:jazzy
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /opt/ier

COPY src src
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libegl1 libgl1-mesa-dri \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install --from-paths src --ignore-src --default-yes \
    && rm -rf /var/lib/apt/lists/*

# With your own IDs, the run directories belong to you. Ubuntu's stock user holds 1000.
ARG UID=1000
ARG GID=1000
RUN userdel --remove ubuntu \
    && groupadd --non-unique --gid "$GID" ier \
    && useradd --no-log-init --create-home --uid "$UID" --gid ier --groups dialout,video ier \
    && chown -R ier: /opt/ier
USER $UID

# Leave it empty for PyTorch's CUDA build, which is several GB larger.
ARG PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
COPY --chown=ier:ier . .
RUN PIP_NO_CACHE_DIR=1 /ros_entrypoint.sh ./run test --version

WORKDIR /data
ENTRYPOINT ["/ros_entrypoint.sh", "/opt/ier/run"]
CMD ["--help"]

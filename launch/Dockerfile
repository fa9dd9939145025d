# docker build --file launch/Dockerfile --build-arg EXTRAS='[cuda]' --tag facejax .
# docker run --rm --gpus all --user "$(id -u):$(id -g)" --volume "$PWD:/job" facejax train --config rn_mt
FROM python:3.14-slim

# Empty for CPUs, [cuda] or [tpu].
ARG EXTRAS=""
COPY pyproject.toml requirements.lock README.md LICENSE /source/
COPY configs /source/configs
COPY facejax /source/facejax
COPY tfds_builders /source/tfds_builders
RUN pip install --no-cache-dir --constraint /source/requirements.lock "/source${EXTRAS}"

# Caches and downloaded weights stay in the mounted folder, so they outlive the container.
ENV HOME=/tmp XDG_CACHE_HOME=/job/.cache
WORKDIR /job
ENTRYPOINT ["facejax"]

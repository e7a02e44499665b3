# docker build -f deploy/Dockerfile -t projbench .
FROM rayproject/ray:2.61.0-py314-cu129
COPY --chown=ray . /home/ray/projbench
RUN bash /home/ray/projbench/deploy/install.sh

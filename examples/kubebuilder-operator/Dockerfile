FROM node:26-slim
WORKDIR /app
COPY package.json ./
COPY node_modules node_modules
COPY src ./
USER 65532

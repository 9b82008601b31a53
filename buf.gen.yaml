version: v2
clean: true
plugins:
  - local: [go, -C, tools, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, -C, tools, tool, protoc-gen-go-grpc]
    out: gen
    opt:
      - paths=source_relative
      # A server that lacks a method must fail to compile.
      - require_unimplemented_servers=false
  - local: [go, -C, tools, tool, protoc-gen-grpc-gateway]
    out: gen
    strategy: all
    opt:
      - paths=source_relative
      - grpc_api_configuration=../proto/http.yaml

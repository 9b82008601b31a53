openapi: 3.0.3
info: {title: Shop, version: 1.0}
servers: [{url: /v1}]
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
    signature: {type: apiKey, in: query, name: sig}
  schemas:
    Part:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, nullable: true, pattern: "^(?!x)", example: 007}
        count: {type: integer, minimum: 0, exclusiveMinimum: true}
        password: {type: string}
        parts: {type: array, items: {$ref: "#/components/schemas/Part"}}
    Pet: {oneOf: [{$ref: "#/components/schemas/Cat"}]}
    Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {required: [purrs]}]}
paths:
  /items/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getItemByID
      parameters:
        - {name: id, in: query, schema: {type: integer}}
        - {name: tag, in: query, schema: {type: array}}
        - {name: size, in: query, style: pipeDelimited, explode: false, schema: {type: array}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: Host, in: header, schema: {type: string}}
        - {name: theme, in: cookie, schema: {type: string}}
      responses: {200: {content: {application/json: {schema: {$ref: "#/components/schemas/Part"}}}}}
    put:
      operationId: save
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Part"}}}}
    delete: {}
    trace: {}
  /pets:
    post:
      operationId: save
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  /login:
    post:
      operationId: account/log-in
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {properties: {user: {type: string}, roles: {type: array}}}}}}
  /photos:
    post:
      operationId: uploadPhoto
      requestBody:
        content:
          multipart/form-data: {schema: {properties: {photo: {type: string, format: binary}, meta: {type: object}, note: {type: string}}}}
    put:
      operationId: putPhoto
      requestBody: {content: {image/*: {}}}
  /act/{what}:
    get: {operationId: peek, parameters: [{name: to, in: query, schema: {type: string}}]}
    post: {operationId: act}
  /broken:
    get: {parameters: [{$ref: "#/components/parameters/Missing"}]}

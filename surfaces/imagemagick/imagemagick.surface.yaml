# ImageMagick 7, through the exec adapter. Each command takes pictures and gives a new one, so none changes anything.
ahcp_version: "1.0"
badge: partial
software: ImageMagick
vendor: ahcp
conformance: {}
uncovered_features:
  - {title: Animations and layers, reason: Each command works on the first frame.}
  - {title: "Distortions, morphology and colour profiles", reason: They have no command yet.}
out_of_scope:
  - {title: "SVG, PDF and script formats", reason: They can read other files or run programs.}

x-shared:
  # It runs in this folder to find policy.xml.
  - &reader {kind: exec, dir: ., dir_env: [MAGICK_CONFIGURE_PATH], inputs: [image]}
  - &editor {<<: *reader, outputs: {file: image.png}}
  - &file
    type: object
    description: A PNG, JPEG, GIF or WebP file, such as the "file" that another command gave.
    properties: {name: {type: string}, media_type: {type: string}, size: {type: integer}, data: {type: string}, artifact_id: {type: string}}
    required: [name]
  - &length {type: integer, minimum: 1, maximum: 16000}
  - &position {type: integer, minimum: 0, maximum: 16000, default: 0}
  - &colour {type: string, pattern: "^(#[0-9A-Fa-f]{3,8}|[a-z]+[0-9]*)$", default: black,
      description: "A name such as red or none, or #RRGGBB."}
  - &arguments {type: object, additionalProperties: false, required: [image]}
  - &command
    runtime: shipped
    transport: cli
    errors: [ahcp.command_failed]
    output_schema: {type: object, properties: {file: *file}, required: [file]}
  # A crop that misses the picture only warns, and gives a blank pixel at -1,-1. Resizing to this makes that an error.
  - &unlessMissed "%[fx:page.x<0?0:w]x%[fx:page.x<0?0:h]!"
  - &pure {side_effects: [], sensitivity: low}

features:
  - {<<: *pure, feature_id: canvas, title: Start a picture, human_path: "magick -size WxH xc:COLOUR", commands: [magick.canvas.create]}
  - {<<: *pure, feature_id: inspect, title: Inspect a picture, human_path: magick identify,
      commands: [magick.image.identify, magick.pixel.read]}
  - {<<: *pure, feature_id: draw, title: Draw shapes, human_path: magick -draw, commands: [magick.draw.shape]}
  - {<<: *pure, feature_id: text, title: Write text, human_path: "magick label:TEXT", commands: [magick.draw.text]}
  - <<: *pure
    feature_id: geometry
    title: Resize, crop and rotate
    human_path: magick -resize; -crop; -rotate
    commands: [magick.image.resize, magick.image.crop, magick.image.rotate]
  - {<<: *pure, feature_id: effects, title: Apply effects, human_path: magick -negate; -blur,
      commands: [magick.image.effect, magick.image.blur]}
  - {<<: *pure, feature_id: compose, title: Lay one picture over another, human_path: magick -composite, commands: [magick.image.compose]}
  - {<<: *pure, feature_id: convert, title: Change the format, human_path: magick IN OUT, commands: [magick.image.convert]}

commands:
  - <<: *command
    id: magick.canvas.create
    title: Make a picture of one colour
    implementation: {<<: *editor, inputs: [], argv: [magick, -size, "{width}x{height}", "xc:{colour}", "{file}"]}
    input_schema: {<<: *arguments, properties: {width: *length, height: *length, colour: {<<: *colour, default: white}},
      required: [width, height]}
  - <<: *command
    id: magick.image.identify
    title: Give a picture's format and size
    implementation: {<<: *reader, argv: [magick, "{image}[0]", -format, '{"format": "%m", "width": %w, "height": %h}', "info:"],
      stdout: json}
    input_schema: {<<: *arguments, properties: {image: *file}}
    output_schema: {type: object, properties: {format: {type: string}, width: {type: integer}, height: {type: integer}}}
  - <<: *command
    id: magick.pixel.read
    title: Give the colour of a pixel, as RRGGBBAA
    implementation:
      <<: *reader
      argv: [magick, "{image}[0]", +repage, -crop, "1x1+{x}+{y}", -resize, *unlessMissed, -colorspace, sRGB, -alpha, set,
        -depth, "8", -format, '{"colour": "#%[hex:p{0,0}]"}', "info:"]
      stdout: json
    input_schema: {<<: *arguments, properties: {image: *file, x: *position, y: *position}}
    output_schema: {type: object, properties: {colour: {type: string}}, required: [colour]}
  - <<: *command
    id: magick.draw.shape
    title: Draw a line, a rectangle, a circle or a polygon
    implementation:
      <<: *editor
      argv: [magick, "{image}[0]", -colorspace, sRGB, -fill, "{fill}", -stroke, "{stroke}", -strokewidth, "{stroke_width}",
        -draw, "{shape} {points}", "{file}"]
    input_schema:
      <<: *arguments
      properties:
        image: *file
        shape: {enum: [line, rectangle, circle, polygon, polyline, bezier]}
        points:
          type: string
          pattern: '^-?[0-9.]+,-?[0-9.]+( -?[0-9.]+,-?[0-9.]+)+$'
          description: '"X,Y X,Y …". A rectangle has two corners, and a circle its centre and a point on its edge.'
        fill: *colour
        stroke: {<<: *colour, default: none}
        stroke_width: {type: number, minimum: 0, maximum: 1000, default: 1}
      required: [image, shape, points]
  - <<: *command
    id: magick.draw.text
    title: Write text on a picture
    # From its input, ImageMagick takes text as it is. On the command line it would expand "%" and "@".
    implementation:
      <<: *editor
      argv: [magick, "{image}[0]", -colorspace, sRGB, "(", -background, none, -fill, "{colour}", -pointsize, "{size}", "label:@-", ")",
        -geometry, "+{x}+{y}", -composite, "{file}"]
      stdin: "{text}"
    input_schema:
      <<: *arguments
      properties:
        image: *file
        text: {type: string, minLength: 1}
        x: *position
        y: *position
        size: {type: integer, minimum: 1, maximum: 1000, default: 16}
        colour: *colour
      required: [image, text]
  - <<: *command
    id: magick.image.resize
    title: Fit a picture into a size, keeping its proportions
    implementation: {<<: *editor, argv: [magick, "{image}[0]", -resize, "{width}x{height}", "{file}"]}
    input_schema: {<<: *arguments, properties: {image: *file, width: *length, height: *length}, required: [image, width, height]}
  - <<: *command
    id: magick.image.crop
    title: Cut a rectangle out of a picture
    implementation:
      <<: *editor
      argv: [magick, "{image}[0]", +repage, -crop, "{width}x{height}+{x}+{y}", -resize, *unlessMissed, +repage, "{file}"]
    input_schema:
      <<: *arguments
      properties: {image: *file, width: *length, height: *length, x: *position, y: *position}
      required: [image, width, height]
  - <<: *command
    id: magick.image.rotate
    title: Rotate a picture clockwise
    implementation: {<<: *editor, argv: [magick, "{image}[0]", -background, none, -rotate, "{degrees}", +repage, "{file}"]}
    input_schema: {<<: *arguments, properties: {image: *file, degrees: {type: number, minimum: 0, maximum: 360}},
      required: [image, degrees]}
  - <<: *command
    id: magick.image.effect
    title: Invert, mirror, trim or even out a picture
    description: flip mirrors top and bottom, and flop left and right.
    implementation: {<<: *editor, argv: [magick, "{image}[0]", -channel, RGB, "-{effect}", +channel, +repage, "{file}"]}
    input_schema:
      <<: *arguments
      properties: {image: *file, effect: {enum: [negate, flip, flop, trim, normalize, equalize, monochrome, auto-orient]}}
      required: [image, effect]
  - <<: *command
    id: magick.image.blur
    title: Blur a picture
    implementation: {<<: *editor, argv: [magick, "{image}[0]", -blur, "0x{sigma}", "{file}"]}
    input_schema: {<<: *arguments, properties: {image: *file, sigma: {type: number, minimum: 0.1, maximum: 100, default: 2}}}
  - <<: *command
    id: magick.image.compose
    title: Lay one picture over another
    implementation:
      <<: *editor
      inputs: [image, overlay]
      argv: [magick, "{image}[0]", -colorspace, sRGB, "{overlay}[0]", -geometry, "+{x}+{y}", -composite, "{file}"]
    input_schema: {<<: *arguments, properties: {image: *file, overlay: *file, x: *position, y: *position}, required: [image, overlay]}
  - <<: *command
    id: magick.image.convert
    title: Save a picture in another format
    implementation: {<<: *reader, argv: [magick, "{image}[0]", "{file}"], outputs: {file: "image.{format}"}}
    input_schema: {<<: *arguments, properties: {image: *file, format: {enum: [png, jpg, gif, webp]}}, required: [image, format]}

parity_tasks:
  - task_id: flag
    title: Draw a flag, and turn, crop and recolour it
    features: [canvas, inspect, draw, geometry, effects]
    steps:
      - {command: magick.canvas.create, args: {width: 40, height: 20}, save_as: it}
      - {command: magick.draw.shape, args: {image: &it "${steps.it.file}", shape: rectangle, points: "0,0 19,19", fill: red}, save_as: it}
      - {command: magick.pixel.read, args: {image: *it, x: 5, y: 5}, expect: "output.colour == '#FF0000FF'"}
      - {command: magick.pixel.read, args: {image: *it, x: 500, y: 5}, expect_code: ahcp.command_failed}
      - {command: magick.image.rotate, args: {image: *it, degrees: 90}, save_as: it}
      - {command: magick.image.resize, args: {image: *it, width: 100, height: 80}, save_as: it}
      - {command: magick.image.identify, args: {image: *it}, expect: output.width == 40 && output.height == 80}
      - {command: magick.image.blur, args: {image: *it, sigma: 4}, save_as: soft}
      - {command: magick.pixel.read, args: {image: "${steps.soft.file}", y: 44}, expect: "!(output.colour in ['#FF0000FF', '#FFFFFFFF'])"}
      - {command: magick.image.crop, args: {image: *it, width: 10, height: 10, y: 5}, save_as: it}
      - {command: magick.image.effect, args: {image: *it, effect: negate}, save_as: it}
      - {command: magick.pixel.read, args: {image: *it}, expect: "output.colour == '#00FFFFFF'"}
  - task_id: poster
    title: Write on a poster, lay a badge over it, and save it as JPEG
    features: [text, compose, convert]
    steps:
      - {command: magick.canvas.create, args: {width: 300, height: 60}, save_as: it}
      # Expanded, "%[fx:1]" would be one narrow digit.
      - {command: magick.draw.text, args: {image: *it, text: "%[fx:1]", size: 30}, save_as: it}
      - {command: magick.image.effect, args: {image: *it, effect: trim}, save_as: ink}
      - {command: magick.image.identify, args: {image: "${steps.ink.file}"}, expect: output.width > 60 && output.width < 200}
      - {command: magick.canvas.create, args: {width: 10, height: 10, colour: blue}, save_as: badge}
      - {command: magick.image.compose, args: {image: *it, overlay: "${steps.badge.file}", x: 280, y: 40}, save_as: it}
      - {command: magick.pixel.read, args: {image: *it, x: 285, y: 45}, expect: "output.colour == '#0000FFFF'"}
      - {command: magick.image.convert, args: {image: *it, format: jpg}, save_as: it, expect: "output.file.media_type == 'image/jpeg'"}
      - {command: magick.image.identify, args: {image: *it}, expect: output.format == 'JPEG'}
  - task_id: only-pictures
    title: Refuse a format that the policy does not list
    features: [convert]
    steps:
      - command: magick.image.convert
        args: {image: {name: a.pbm, data: UDEKMSAxCjAK}, format: png}
        expect_code: ahcp.command_failed

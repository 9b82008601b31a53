<?xml version="1.0" encoding="UTF-8"?>
<!-- Callers supply the files. Several formats can name other files or run programs, so only plain pictures are read. -->
<policymap>
  <policy domain="delegate" rights="none" pattern="*"/>
  <policy domain="filter" rights="none" pattern="*"/>
  <policy domain="coder" rights="none" pattern="*"/>
  <policy domain="coder" rights="read|write" pattern="{PNG,JPEG,JPG,GIF,WEBP,XC,LABEL,INFO}"/>
  <policy domain="resource" name="width" value="16KP"/>
  <policy domain="resource" name="height" value="16KP"/>
  <policy domain="resource" name="list-length" value="256"/>
  <policy domain="resource" name="memory" value="1GiB"/>
  <policy domain="resource" name="disk" value="2GiB"/>
</policymap>

package surface

import "strings"

func mediaTypeIs(mediaType string, globs ...string) bool {
	base, _, _ := strings.Cut(mediaType, ";")
	return MatchAny(globs, strings.ToLower(strings.TrimSpace(base)))
}

// IsJSON reports whether a media type is JSON.
func IsJSON(mediaType string) bool { return mediaTypeIs(mediaType, "*/json", "*+json") }

// IsForm reports whether a media type is that of an HTML form.
func IsForm(mediaType string) bool {
	return mediaTypeIs(mediaType, "application/x-www-form-urlencoded", "multipart/form-data")
}

// IsText reports whether a media type is text to read, as opposed to a file to keep.
func IsText(mediaType string) bool {
	return mediaTypeIs(mediaType, "text/*", "application/*json*", "application/xml", "application/*+xml", "application/*yaml",
		"application/javascript", "application/graphql", "application/x-www-form-urlencoded")
}

package settings

// kind is what a setting holds.
type kind string

const (
	onOff  kind = "boolean"
	number kind = "number"
	text   kind = "text"
	page   kind = "url"
	choice kind = "choice"
)

// setting is one of Chrome's settings, under the name of its preference.
type setting struct {
	Key     string    `json:"key"`
	Title   string    `json:"title"`
	Section string    `json:"section" jsonschema_description:"Where it is in Chrome's settings."`
	Type    kind      `json:"type" jsonschema:"enum=boolean,enum=number,enum=text,enum=url,enum=choice"`
	Minimum float64   `json:"minimum,omitzero"`
	Maximum float64   `json:"maximum,omitzero"`
	Choices []float64 `json:"choices,omitzero"`
	// ReadOnly keeps a setting that guards the session, or that would have Chrome call its vendor, out of an agent's hands.
	ReadOnly bool `json:"read_only,omitzero" jsonschema_description:"Only a person can change it."`
}

// zoomKey is no preference: the default zoom has calls of its own.
const zoomKey = "default_zoom"

// catalog is an allow-list. Chrome's other preferences include its proxy and the folder that it writes to.
func catalog() []setting {
	const fonts, security = "Appearance → Customize fonts", "Privacy and security → Security"
	const cookies = "Privacy and security → Third-party cookies"
	zooms := []float64{0.25, 0.5, 0.75, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5}
	return []setting{
		{Key: "homepage", Title: "Home page address", Section: "Appearance", Type: page},
		{Key: "homepage_is_newtabpage", Title: "The home page is the New Tab page", Section: "Appearance", Type: onOff},
		{Key: "browser.show_home_button", Title: "Show home button", Section: "Appearance", Type: onOff},
		{Key: "browser.show_forward_button", Title: "Show forward button", Section: "Appearance → Customize your toolbar", Type: onOff},
		{Key: "bookmark_bar.show_on_all_tabs", Title: "Show bookmarks bar", Section: "Appearance", Type: onOff},
		{Key: "bookmark_bar.show_tab_groups", Title: "Show tab groups in bookmarks bar", Section: "Appearance", Type: onOff},
		{Key: "auto_pin_new_tab_groups", Title: "Pin new tab groups to the bookmarks bar", Section: "Appearance", Type: onOff},
		{Key: "side_panel.is_right_aligned", Title: "Side panel on the right", Section: "Appearance", Type: onOff},
		{Key: "browser.hovercard.image_previews_enabled", Title: "Show tab preview images", Section: "Appearance", Type: onOff},
		{Key: "browser.hovercard.memory_usage_enabled", Title: "Show tab memory usage", Section: "Appearance", Type: onOff},
		{Key: zoomKey, Title: "Page zoom", Section: "Appearance", Type: choice, Choices: zooms},
		{Key: "webkit.webprefs.default_font_size", Title: "Font size", Section: fonts, Type: number, Minimum: 9, Maximum: 72},
		{Key: "webkit.webprefs.minimum_font_size", Title: "Minimum font size", Section: fonts, Type: number, Maximum: 24},
		{Key: "webkit.webprefs.fonts.standard.Zyyy", Title: "Standard font", Section: fonts, Type: text},
		{Key: "webkit.webprefs.fonts.serif.Zyyy", Title: "Serif font", Section: fonts, Type: text},
		{Key: "webkit.webprefs.fonts.sansserif.Zyyy", Title: "Sans-serif font", Section: fonts, Type: text},
		{Key: "webkit.webprefs.fonts.fixed.Zyyy", Title: "Fixed-width font", Section: fonts, Type: text},
		{Key: "webkit.webprefs.fonts.math.Zyyy", Title: "Mathematical font", Section: fonts, Type: text},
		{Key: "intl.selected_languages", Title: "Preferred languages, like de-DE,en", Section: "Languages", Type: text},
		{Key: "browser.enable_spellchecking", Title: "Spell check", Section: "Languages", Type: onOff},
		{Key: "enable_do_not_track", Title: "Send a Do Not Track request", Section: cookies, Type: onOff},
		{Key: "profile.cookie_controls_mode", Title: "Block third-party cookies: 1 always, 0 or 2 in Incognito", Section: cookies,
			Type: choice, Choices: []float64{0, 1, 2}, ReadOnly: true},
		{Key: "plugins.always_open_pdf_externally", Title: "Download PDFs instead of opening them",
			Section: "Privacy and security → Site settings → PDF documents", Type: onOff},
		{Key: "autofill.profile_enabled", Title: "Save and fill addresses", Section: "Autofill and passwords → Contact info", Type: onOff},
		{Key: "download_bubble.partial_view_enabled", Title: "Show downloads when they're done", Section: "Downloads", Type: onOff},
		{Key: "omnibox.keyword_space_triggering_enabled", Title: "Space starts a site search", Section: "Search engine", Type: onOff},
		{Key: "settings.a11y.focus_highlight", Title: "Highlight the focused object", Section: "Accessibility", Type: onOff},
		{Key: "settings.a11y.caretbrowsing.enabled", Title: "Navigate pages with a text cursor", Section: "Accessibility", Type: onOff},
		{Key: "settings.a11y.overscroll_history_navigation", Title: "Swipe between pages", Section: "Accessibility", Type: onOff},

		{Key: "download.prompt_for_download", Title: "Ask where to save each file", Section: "Downloads", Type: onOff, ReadOnly: true},
		{Key: "credentials_enable_service", Title: "Offer to save passwords", Section: "Password Manager", Type: onOff, ReadOnly: true},
		{Key: "credentials_enable_autosignin", Title: "Sign in automatically", Section: "Password Manager", Type: onOff, ReadOnly: true},
		{Key: "safebrowsing.enabled", Title: "Safe Browsing", Section: security, Type: onOff, ReadOnly: true},
		{Key: "https_only_mode_enabled", Title: "Always use secure connections", Section: security, Type: onOff, ReadOnly: true},
		{Key: "search.suggest_enabled", Title: "Improve search suggestions", Section: "You and Google", Type: onOff, ReadOnly: true},
	}
}

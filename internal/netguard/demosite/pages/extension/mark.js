document.documentElement.dataset.sample = "installed";

// On a phone, the style sheet shows the two halves of an image one above the other.
document.querySelectorAll('.picture[data-panels="2"] img').forEach((image) => {
  image.after(Object.assign(image.cloneNode(), { className: "second-panel", alt: "" }));
});

// Each figure holds one frame for every setting of its sliders, drawn when the site was built.
document.querySelectorAll(".explorer").forEach((figure) => {
  const { frames, labels } = JSON.parse(figure.querySelector("script").textContent);
  const sliders = [...figure.querySelectorAll("input")];
  const show = () => {
    const frame = frames[sliders.map((slider) => slider.value).join()];
    figure.querySelectorAll("img").forEach((image) => (image.src = frame.image));
    figure.querySelector("figcaption").textContent = frame.caption;
    sliders.forEach((slider, k) => {
      slider.nextElementSibling.textContent = labels[k][slider.value];
      slider.setAttribute("aria-valuetext", labels[k][slider.value]);
    });
  };
  figure.addEventListener("input", show);
  // After Back, the browser puts the handles where they were, and sends no input event.
  addEventListener("pageshow", show);
  show();
});

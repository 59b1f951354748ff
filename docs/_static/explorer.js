// Each figure holds one frame for every setting of its sliders, drawn when the site was built.
document.querySelectorAll(".explorer").forEach((figure) => {
  const { frames, labels } = JSON.parse(figure.querySelector("script").textContent);
  const sliders = [...figure.querySelectorAll("input")];
  const show = () => {
    const frame = frames[sliders.map((slider) => slider.value).join()];
    figure.querySelector("img").src = frame.image;
    figure.querySelector("figcaption").textContent = frame.caption;
    sliders.forEach((slider, k) => {
      slider.nextElementSibling.textContent = labels[k][slider.value];
      slider.setAttribute("aria-valuetext", labels[k][slider.value]);
    });
  };
  figure.addEventListener("input", show);
  show();
});

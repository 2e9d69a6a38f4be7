// The shader materials. They share one set of uniforms, and one of preprocessor defines.

import * as THREE from "three";
import { SOLID } from "./shading.js";
import { decodeBase64 } from "./unpack.js";

const WRAPS = { repeat: THREE.RepeatWrapping, mirror: THREE.MirroredRepeatWrapping };

export async function loadImages(data) {
  const decode = ({ jpeg }) => createImageBitmap(new Blob([decodeBase64(jpeg)], { type: "image/jpeg" }));
  return Promise.all(data.textures.map(decode));
}

export class Materials {
  constructor(data, images, anisotropy) {
    Object.assign(this, { data, images, anisotropy });
    this.uniforms = {};
    this.sharedDefines = {};
    this.all = [];
    this.resources = [];
    this.solids = new Map();
    this.set({ patches: this.detailTexture("patches") });
  }

  /** Sets uniforms. Each that a shader reads must be set once before its material is first drawn. */
  set(values) {
    for (const [name, value] of Object.entries(values)) {
      if (name in this.uniforms) {
        this.uniforms[name].value = value;
        continue;
      }
      this.uniforms[name] = { value };
      for (const material of this.all) material.uniforms[name] ??= this.uniforms[name];
    }
  }

  setDefines(sharedDefines) {
    if (JSON.stringify(sharedDefines) === JSON.stringify(this.sharedDefines)) return;
    this.sharedDefines = sharedDefines;
    for (const material of this.all) {
      material.defines = { ...sharedDefines, ...material.userData };
      material.needsUpdate = true;
    }
  }

  create(options, defines = {}, uniforms = {}) {
    const material = new THREE.ShaderMaterial({ side: THREE.DoubleSide, forceSinglePass: true, ...options });
    material.userData = defines;
    material.defines = { ...this.sharedDefines, ...defines };
    material.uniforms = { ...this.uniforms };
    for (const [name, value] of Object.entries(uniforms)) material.uniforms[name] = { value };
    this.all.push(material);
    return this.manage(material);
  }

  /** Registers a GPU resource, to be disposed of with the rest. */
  manage(resource) {
    this.resources.push(resource);
    return resource;
  }

  configureTexture(texture, wrap = []) {
    [texture.wrapS, texture.wrapT] = [0, 1].map((axis) => WRAPS[wrap[axis]] ?? THREE.ClampToEdgeWrapping);
    texture.magFilter = THREE.LinearFilter;
    texture.minFilter = THREE.LinearMipmapLinearFilter;
    texture.anisotropy = this.anisotropy;
    texture.generateMipmaps = texture.needsUpdate = true;
    return this.manage(texture);
  }

  detailTexture(name) {
    const texels = Uint8Array.from(this.data.array(this.data.grains[name].texels));
    const side = Math.sqrt(texels.length / 4);
    return this.configureTexture(new THREE.DataTexture(texels, side, side), ["repeat", "repeat"]);
  }

  solid({ grain, texture }) {
    const key = grain ?? texture;
    if (!this.solids.has(key)) this.solids.set(key, this.create(SOLID, ...this.surfaceOptions(grain, texture)));
    return this.solids.get(key);
  }

  surfaceOptions(grain, texture) {
    const { grains, textures } = this.data;
    if (texture !== undefined) {
      return [
        { TEXTURE: true },
        { image: this.configureTexture(new THREE.Texture(this.images[texture]), textures[texture].wrap) },
      ];
    }
    if (grain === undefined) return [];
    const numbers = [1 / grains[grain].width, 1 / grains.patches.width, grains[grain].patchiness];
    return [{ GRAIN: true }, { image: this.detailTexture(grain), grain: numbers }];
  }

  animal() {
    this.animalMaterial ??= this.create(SOLID, { ANIMAL: true });
    return this.animalMaterial;
  }

  dispose() {
    for (const resource of this.resources) resource.dispose();
    for (const image of this.images) image.close();
  }
}

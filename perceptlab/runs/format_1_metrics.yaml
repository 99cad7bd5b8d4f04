# The metrics of format 1, whose runs did not record them. The first that a run has is its headline.
lwlrap: {meaning: label-weighted label-ranking average precision, goal: max}
map: {meaning: mean average precision over the classes, goal: max}
f1: {meaning: 'F1 of all tags, at the thresholds from validation', goal: max}
loss: {meaning: binary cross-entropy of the tags, goal: min}
cider_d: {meaning: CIDEr-D, goal: max}
attribute_f1: {meaning: mean F1 of the attributes that captions state, goal: max}
bleu: {meaning: corpus BLEU, goal: max}
chrf: {meaning: corpus chrF, goal: max}
rouge_l: {meaning: ROUGE-L, goal: max}
eer: {meaning: equal error rate of verification, goal: min}
d_prime: {meaning: separation of genuine and impostor scores, goal: max}
auc: {meaning: area under the ROC curve of verification, goal: max}
pairs_accuracy: {meaning: accuracy on a list of pairs, goal: max, depends: [data.pairs]}
svm_accuracy: {meaning: how often an SVM names the person, goal: max}
removal: {meaning: share of the makeup that the judge no longer sees, goal: 1}
removal_error: {meaning: distance of removal from 1, goal: min}
identity_cosine: {meaning: likeness of input and output to a face embedder, goal: max}
sharpness: {meaning: the output's detail over the input's, goal: 1}
accepted: {meaning: share of outputs that all critics accept, goal: max}
bare_change: {meaning: 'pixel change of bare faces, of 255', goal: min}
eer_after: {meaning: 'equal error rate across makeup, after its removal', goal: min}
accuracy: {meaning: share of samples that are classed rightly, goal: max}
bare_auc: {meaning: area under the ROC curve of critic A, goal: max}
valid_auc: {meaning: area under the ROC curve of critic B, goal: max}
same_auc: {meaning: area under the ROC curve of critic C, goal: max}
kid_dinov2: {meaning: 'kernel distance to real pictures, on DINOv2', goal: min, depends: [data.dataset, data.direction, data.size]}
fid: {meaning: Fréchet Inception distance, goal: min, depends: [data.dataset, data.direction, data.size]}
l1: {meaning: 'mean absolute pixel error, of 1', goal: min, depends: [data.dataset, data.direction, data.size]}
psnr: {meaning: peak signal-to-noise ratio in dB, goal: max, depends: [data.dataset, data.direction, data.size]}
ssim: {meaning: structural similarity, goal: max, depends: [data.dataset, data.direction, data.size]}
